# ULD-Net for a small budget: --config config/uld-sampled.yaml --method uld-net
# docs/papers.md says where this departs from the paper, and what it reaches.
base: paper
encoder:
  sample: {size: 384}
  augment: {stretch: 0.3, turns: z}  # Name the upright axis: y in ModelNet's usual HDF5 files.
  losses: {separability: 0.0, contrast: 100.0}
  schedule:
    {epochs: 30, batch: 48, learning_rate: 0.005, weight_decay: 0.1, decay: cosine, warm_up: 0.03}
