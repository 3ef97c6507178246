# The robot's networks and losses, on a schedule that two cores finish in a few minutes.
seconds: 0         # a time budget for the whole run; 0 is none
gain: 16.0         # the model's default gain
real_share: 0.45   # of the scans drawn, when there is --data; the rest are simulated
scorer:
  scans: 700
  shape: {first: 32, second: 16}
  schedule: {steps: 20000, batch: 2048, learning_rate: 0.01, weight_decay: 0.01}
encoder:
  scans: 400
  # With both at 0, ULD-Net's three losses train alone.
  kind_weight: 6.0   # of a read-out of the simulator's kinds
  match_weight: 2.0  # of finding each point again in the other view
  shape: {channels: 64, features: 32}
  schedule: {steps: 1000, batch: 8, learning_rate: 0.005, weight_decay: 0.01}
