# The robot's networks and losses, on a schedule that two cores finish in a few minutes.
gain: 8.0          # the model's default gain
real_share: 0.35   # of the scans drawn, when there is --data; the rest are simulated
scorer:
  scans: 700
  shape: {first: 32, second: 8}
  schedule: {steps: 20000, batch: 2048, learning_rate: 0.01, weight_decay: 0.01}
encoder:
  scans: 400
  kind_weight: 4.0  # of the read-out of the simulator's kinds; 0 leaves ULD-Net's losses alone
  shape: {channels: 48, features: 32}
  schedule: {steps: 1200, batch: 8, learning_rate: 0.005, weight_decay: 0.01}
