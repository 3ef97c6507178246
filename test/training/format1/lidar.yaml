scorer: {scans: 1, shape: {first: 4, second: 2}, schedule: {steps: 20, batch: 64}}
encoder:
  scans: 1
  shape: {channels: 2, features: 4}
  schedule: {steps: 21, batch: 2, checkpoint_seconds: 0}
