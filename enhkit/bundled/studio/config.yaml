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
    remove_offset: true
  decoder: null
  rate: 16000
  num_sources: 1
  loss:
  - output: spectrum
    criterion:
      name: compressed
      exponent: 0.3
      phase_weight: 0.4
      removal_weight: 1.5
    target: null
    weight: 100.0
    stft_consistency: true
  - output: waveform
    criterion:
      name: loudness
    target: null
    weight: 2.5
    stft_consistency: false
  - output: waveform
    criterion:
      name: thresholded_snr
      max_db: 35.0
    target: null
    weight: 0.2
    stft_consistency: false
  loss_type: null
  mask_type: null
  stft_consistency: false
  assignment: pit
  mixture_consistency: false
  ref_channel: 0
  heads: null
  declip: true
  separator:
    name: band-filter
    size: 128
    hidden: 64
    blocks: 3
    channels: 32
    bands:
    - - 8
      - 8
    - - 4
      - 16
    - - 4
      - 32
    mean_seconds: 1.5
