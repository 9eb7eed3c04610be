# A DCCRN that starts to separate two talkers within minutes on one CPU core.
model:
  rate: 8000
  num_sources: 2
  encoder: {name: stft, window: 256, hop: 128}
  separator: {name: dccrn, channels: [8, 16, 32, 32], hidden: 64, layers: 1}
  loss: [{output: waveform, criterion: si_snr}]

data:
  train: {name: mixing, speech: data/speech/train, seconds: 2, augment: {speed: [0.85, 1.15]}}
  valid: {name: mixing, speech: data/speech/dev, seconds: 4, count: 100}
  batch_size: 4
  workers: 0

optimizer: {name: muon, lr: 3e-3}
schedule: {name: linear, warmup_steps: 50, hold: 0.3}
trainer: {max_minutes: 8, validate_every: 2000, monitor: si_snr, average: 0.99}
