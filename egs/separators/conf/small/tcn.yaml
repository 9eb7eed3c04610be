# A Conv-TasNet that starts to take speech out of noise within a minute on one CPU core.
model:
  encoder: {name: conv, size: 128, window: 64, hop: 32}
  separator: {name: tcn, size: 64, hidden: 128, skip: 64, blocks: 6, repeats: 2}
  loss: [{output: waveform, criterion: si_snr}]

data:
  train:
    name: mixing
    speech: data/speech/train
    noise: data/noise/train
    seconds: 1
    snr_db: [-5, 10]
    augment: {speed: [0.85, 1.15]}
  valid: {name: mixing, speech: data/speech/dev, noise: data/noise/dev, seconds: 4, snr_db: [0, 0], count: 32}
  batch_size: 4
  workers: 0

optimizer: {name: muon, lr: 3e-3}
schedule: {name: linear, warmup_steps: 20, hold: 0.3}
trainer: {max_steps: 200, validate_every: 2000, monitor: si_snr, average: 0.99}
