data:
  train:
    name: mixing
    noise: noise
    rir: null
    talkers: null
    seconds: 0.4
    count: 200
    snr_db:
    - 0.0
    - 20.0
    ratio_db:
    - -5.0
    - 5.0
    level_db:
    - -35.0
    - -20.0
    reverb: 0.5
    balance: 0.5
    residual_db: -38.0
    augment:
      speed:
      - 0.85
      - 1.18
      speech_eq_db: 8.0
      noise_speed:
      - 0.6
      - 1.5
      noise_eq_db: 12.0
      second_noise: 0.5
      babble: 0.15
      hiss: 0.15
      hum: 0.15
      clicks: 0.15
      rumble: 0.3
      narrow_band: 0.2
      pauses: 0.5
      turns: 0.0
      dropouts: 0.2
      high_snr: 0.15
      no_noise: 0.08
      no_speech: 0.0
      fewer_talkers: 0.0
      wind: 0.15
      resampled: 0.6
      splices: 0.3
      room_tone: 0.3
    speech: speech
  valid:
    name: mixing
    noise: noise
    rir: null
    talkers: null
    seconds: 0.4
    count: 4
    snr_db:
    - 0.0
    - 20.0
    ratio_db:
    - -5.0
    - 5.0
    level_db:
    - -35.0
    - -20.0
    reverb: 0.5
    balance: 0.5
    residual_db: null
    augment: null
    speech: speech
  batch_size: 4
  valid_batch_size: null
  workers: 0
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
    name: rnn
    hidden: 16
    layers: 1
    cell: gru
    causal: true
    dropout: 0.1
    activation: sigmoid
    num_noises: 0
    num_dereverb: 0
init: null
seed: 3
optimizer:
  name: muon
  lr: 0.01
  weight_decay: 0.01
  betas:
  - 0.9
  - 0.999
  eps: 1.0e-08
  momentum: 0.95
schedule:
  name: cosine
  warmup_steps: 2
  hold: 0.0
  floor: 0.3
  factor: 0.5
  patience: 3
trainer:
  max_steps: 8
  max_epochs: null
  max_minutes: null
  validate_every: 2
  monitor: loss
  mode: min
  patience: null
  rollback: false
  clip: 5.0
  clip_by: global
  average: 0.9
  device: cpu
  devices: null
  precision: 32
  accumulate: 1
  log_every: 50
  save_minutes: 10.0
