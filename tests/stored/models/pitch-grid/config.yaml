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
  loss:
  - output: unordered
    criterion:
      name: frame_pit
      max_db: 30.0
      voice_weight: 10.0
    target:
      name: sources
    weight: 1.0
    stft_consistency: false
  loss_type: null
  mask_type: null
  stft_consistency: false
  assignment: pit
  mixture_consistency: false
  ref_channel: 0
  heads: null
  separator:
    name: pitch-grid
    size: 4
    pitch_size: 4
    frame_size: 8
    hidden: 4
    blocks: 2
    pitches: 8
    fine_hz: 1280.0
    bands: 32
