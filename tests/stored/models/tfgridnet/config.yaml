format: 1
plugins:
  enhkit: 0.1.0
model:
  name: enhancement
  encoder:
    name: stft
    window: 64
    hop: 32
    fft: null
    shape: sqrt_hann
    align: causal
  decoder: null
  rate: 16000
  num_sources: 2
  loss: null
  loss_type: null
  mask_type: null
  stft_consistency: false
  assignment: pit
  mixture_consistency: false
  ref_channel: 0
  heads: null
  separator:
    name: tfgridnet
    size: 4
    blocks: 1
    kernel: 4
    stride: 1
    hidden: 6
    heads: 2
    query_size: 2
    causal: false
    window: 9
