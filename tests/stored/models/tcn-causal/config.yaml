format: 1
plugins:
  enhkit: 0.1.0
model:
  name: enhancement
  encoder:
    name: conv
    size: 16
    window: 64
    hop: 32
    activation: relu
    align: causal
  decoder: null
  rate: 16000
  num_sources: 1
  loss: null
  loss_type: null
  mask_type: null
  stft_consistency: false
  assignment: pit
  mixture_consistency: false
  ref_channel: 0
  heads: null
  separator:
    name: tcn
    size: 8
    hidden: 12
    skip: 6
    kernel: 3
    blocks: 2
    repeats: 1
    causal: true
    activation: sigmoid
