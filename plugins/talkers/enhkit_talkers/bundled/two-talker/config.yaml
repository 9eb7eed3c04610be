format: 1
plugins:
  enhkit: 0.1.0
model:
  name: enhancement
  encoder:
    name: stft
    window: 800
    hop: 320
    fft: null
    shape: sqrt_hann
    align: causal
    remove_offset: false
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
  declip: false
  separator:
    name: pitch-grid
    size: 16
    pitch_size: 32
    frame_size: 128
    hidden: 96
    blocks: 2
    pitches: 48
    fine_hz: 1280.0
    bands: 32
engine: talkers
