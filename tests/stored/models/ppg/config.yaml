format: 1
plugins:
  enhkit: 0.1.0
model:
  name: ppg
  rate: 16000
  encoder:
    name: mfcc
    window: 400
    hop: 160
    fft: 512
    align: center
    preemphasis: 0.97
    bands: 16
    low: 30.0
    high: 7600.0
    reference_db: 20.0
    floor_db: -80.0
    coefficients: null
    deltas: 1
    delta_width: 9
    level_frames: 10
  classes:
  - SIL
  - AA
  - IY
  network:
    planes:
    - 2
    convs: 1
    channels: 8
    kernel: 3
    blocks: 1
    block_kernel: 9
    lstms: 0
    hidden: 128
    dropout: 0.0
  masking: null
