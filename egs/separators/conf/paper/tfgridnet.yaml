# TF-GridNet (Wang et al., 2023): the largest configuration for WSJ0-2mix.
model:
  rate: 8000
  num_sources: 2
  encoder: {name: stft, window: 256, hop: 64}
  separator: {name: tfgridnet, size: 64, blocks: 6, kernel: 4, stride: 1, hidden: 256, heads: 4, query_size: 4}
  loss: [{output: waveform, criterion: si_snr}]

data:
  train: {name: folders, path: data/train, seconds: 4}
  valid: {name: folders, path: data/valid}
  batch_size: 2

optimizer: {name: adam, lr: 1e-3}
schedule: {name: plateau}
trainer: {max_epochs: 100, validate_every: epoch, patience: 10}
