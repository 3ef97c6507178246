"""The networks that `training.finetune` fits for the papers' protocols."""
