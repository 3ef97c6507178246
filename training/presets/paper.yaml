# Both papers as published. docs/papers.md says what was chosen where they are silent.
seconds: 0        # a time budget for the whole run; 0 is none
real_share: 0.35  # of the clouds, when --data holds scans; the rest are simulated
scans: 2000       # to draw clouds from, unless --data is a set of shapes
scorer:  # Self-Ordering Point Clouds
  points: 1024  # Table 6
  shape:
    features: 2048    # D, Table 3
    tau: 0.5          # Table 2
    scoring: sigmoid  # Equation 5; count is Equation 4; max and sum are in Table 4
  theta: 2  # Figure 3
  epsilon: 0.1
  phi: 0.7
  share_backbone: true  # Table 5
  share_head: true
  head: {hidden: 512, width: 128}
  # The paper leaves the next five open.
  iterations: 5          # of Sinkhorn
  gradient: coordinates  # or straight-through, or mask
  positives: nested      # or single
  augment_prefixes: false
  augment: {rotation: 0.06, scale: 0.25, stretch: 0.0, translation: 0.1, jitter: 0.01}
  schedule:
    {epochs: 250.0, batch: 128, learning_rate: 0.0001, weight_decay: 0.00001, warm_up: 0.0,
     clip: 0.0, precision: auto, compile: true, graph: true}
encoder:  # ULD-Net
  shape: {features: 1216, neighbours: 20, points: 1024}
  heads: {hidden: 512, width: 256}
  crop: true  # Table 6, with the next line; 0 turns a transformation off
  augment: {rotation: 0.06, scale: 0.25, stretch: 0.0, translation: 0.1, jitter: 0.01, turns: none}
  # Table 7; 0 turns a loss off. `turns`, `contrast` and `sample` are not the paper's.
  losses: {instance: 100.0, point: 100.0, separability: 10.0, contrast: 0.0}
  sample: {size: 0, compared: 16}  # unless 0, each view draws so many points for itself
  schedule:
    {epochs: 200.0, batch: 24, learning_rate: 0.001, weight_decay: 0.0, decay: stages,
     warm_up: 0.0, clip: 0.0, precision: auto, compile: true, graph: true}
