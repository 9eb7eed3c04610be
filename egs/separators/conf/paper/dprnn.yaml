# DPRNN (Luo, Chen and Yoshioka, 2020): the best configuration, with windows of 2 samples, for WSJ0-2mix.
model:
  rate: 8000
  num_sources: 2
  encoder: {name: conv, size: 64, window: 2, hop: 1}
  separator: {name: dprnn, size: 64, hidden: 128, chunk: 250, blocks: 6}
  loss: [{output: waveform, criterion: si_snr}]

data:
  train: {name: folders, path: data/train, seconds: 4}
  valid: {name: folders, path: data/valid}
  batch_size: 2

optimizer: {name: adam, lr: 1e-3}
schedule: {name: plateau}
trainer: {max_epochs: 100, validate_every: epoch, patience: 10}
