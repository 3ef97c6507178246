# Fine-tuning for a small budget, in the two stages that docs/papers.md gives.
classification:
  sample: 512
  augment: {stretch: 0.3, translation: 0.05}
  schedule:
    {epochs: 30, batch: 32, optimiser: adamw, learning_rate: 0.0015, weight_decay: 0.05,
     warm_up: 0.05}
