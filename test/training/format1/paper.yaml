base: paper
scorer:
  points: 32
  shape: {features: 8}
  head: {hidden: 8, width: 4}
  schedule:
    {steps: 23, batch: 4, optimiser: sgd, learning_rate: 0.01, precision: float32,
     checkpoint_seconds: 0}
encoder: {shape: {points: 32}}
