# Conformer-base of Chen et al. (2021), for one channel and two talkers.
model:
  rate: 16000
  num_sources: 2
  encoder: {name: stft, window: 512, hop: 256}
  separator: {name: conformer, size: 256, hidden: 1024, heads: 4, layers: 16, kernel: 33, dropout: 0.1}
  loss: [{output: waveform, criterion: si_snr}]

data:
  train: {name: folders, path: data/train, seconds: 4}
  valid: {name: folders, path: data/valid}
  batch_size: 16

optimizer: {name: adam, lr: 1e-4}
schedule: {name: plateau}
trainer: {max_epochs: 100, validate_every: epoch, patience: 10}
