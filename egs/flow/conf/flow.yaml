model:
  encoder: {name: stft, window: 512, hop: 256}
  separator: {name: flow}

data:
  batch_size: 8
  train:
    name: mixing
    speech: data/speech/train
    noise: data/noise/train
    seconds: 2
    snr_db: [-5, 20]
    level_db: [-25, -25]
    augment: {speech_eq_db: 8, noise_eq_db: 12, hiss: 0.2, high_snr: 0.1}
  valid:
    name: mixing
    speech: data/speech/dev
    noise: data/noise/dev
    level_db: [-25, -25]
    count: 32

optimizer: {name: muon, lr: 5e-3, weight_decay: 0.02}
schedule: {name: linear, warmup_steps: 30}
trainer: {max_steps: 1200, validate_every: 400}
