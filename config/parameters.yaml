# The node's defaults. Copy this file, edit it, and pass it with params_file:=FILE.
# docs/node.md explains each parameter.
/**:
  ros__parameters:
    points: 8192
    features: true
    backend: auto
    device: 0
    model: ""
    gain: 0.0
    up: [0.0, 0.0, 1.0]
    max_points: 20000000
    order: input
    depth: 1
    reliability: auto
