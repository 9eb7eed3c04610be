# DCCRN-CL (Hu et al., 2020), for removing noise. It streams, and sees 6 frames (37.5 ms) ahead.
model:
  rate: 16000
  num_sources: 1
  encoder: {name: stft, window: 400, hop: 100, fft: 512}
  separator: {name: dccrn, channels: [32, 64, 128, 256, 256, 256], kernel: 5, hidden: 128, layers: 2, look_ahead: true}
  loss: [{output: waveform, criterion: si_snr}]

data:
  train: {name: folders, path: data/train, seconds: 4}
  valid: {name: folders, path: data/valid}
  batch_size: 8

optimizer: {name: adam, lr: 1e-3}
schedule: {name: plateau}
trainer: {max_epochs: 100, validate_every: epoch, patience: 10}
