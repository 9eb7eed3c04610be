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
    name: deepxi
    gain: mmse-lsa
    features: relative
    depth: 2
    width: 8
    bottleneck: 4
    kernel: 3
    dilations:
    - 1
    - 2
    - 4
    - 8
    - 16
    causal: false
