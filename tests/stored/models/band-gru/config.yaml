format: 1
plugins:
  enhkit: 0.1.0
model:
  name: enhancement
  encoder:
    name: stft
    window: 512
    hop: 256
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
    name: band-gru
    size: 4
    inner: 4
    blocks: 1
    bands:
    - - 8
      - 8
    - - 4
      - 16
    - - 4
      - 32
    mean_seconds: 1.5
