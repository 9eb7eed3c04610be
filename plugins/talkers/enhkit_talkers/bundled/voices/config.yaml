format: 1
plugins:
  enhkit: 0.1.0
model:
  name: voice-net
  size: 128
  hidden: 224
  dilations:
  - 1
  - 2
  - 3
  - 4
  wide: 512
  bands: 96
  mean_reach: 25
