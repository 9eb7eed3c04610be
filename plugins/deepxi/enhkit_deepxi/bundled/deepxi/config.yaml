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
    shape: symmetric_hamming
    align: causal
  decoder: null
  rate: 16000
  num_sources: 1
  loss:
  - output: logits
    criterion:
      name: bce
    target:
      name: mapped_snr
    weight: 1.0
    stft_consistency: false
  - output: waveform
    criterion:
      name: loudness
    target: null
    weight: 0.15
    stft_consistency: false
  - output: waveform
    criterion:
      name: thresholded_snr
      max_db: 35.0
    target: null
    weight: 0.012
    stft_consistency: false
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
    depth: 5
    width: 192
    bottleneck: 96
    kernel: 3
    dilations:
    - 1
    - 2
    - 4
    - 8
    - 16
    causal: true
