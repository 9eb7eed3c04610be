seed: 0

model:
  encoder: {name: stft, window: 512, hop: 256}
  separator: {name: echo}
  loss:  # This criterion is defined for the silent references of far-end-only items too.
    - {output: spectrum, criterion: {name: compressed, exponent: 0.4}, weight: 100}

data:
  batch_size: 6
  workers: 0
  train:
    name: mixing
    speech: corpus/speech/train
    noise: corpus/noise/train
    seconds: 4
    snr_db: [20, 45]
    level_db: [-25, -25]
    augment: {pauses: 0.4, no_noise: 0.3, far_end: {far_only: 0.25, near_only: 0.08}}
  valid: {name: mixing, speech: corpus/speech/train, seconds: 6, count: 12, level_db: [-25, -25]}

optimizer: {name: muon, lr: 6e-3}
schedule: {name: linear, warmup_steps: 20, hold: 0.3}
trainer: {max_steps: 900, validate_every: 300, average: 0.99, clip: 5}
