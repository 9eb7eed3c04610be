# Conv-TasNet (Luo and Mesgarani, 2019): the best non-causal configuration, for WSJ0-2mix.
model:
  rate: 8000
  num_sources: 2
  encoder: {name: conv, size: 512, window: 16, hop: 8, activation: linear}
  separator: {name: tcn, size: 128, hidden: 512, skip: 128, kernel: 3, blocks: 8, repeats: 3}
  loss: [{output: waveform, criterion: si_snr}]

data:
  train: {name: folders, path: data/train, seconds: 4}
  valid: {name: folders, path: data/valid}
  batch_size: 4

optimizer: {name: adam, lr: 1e-3}
schedule: {name: plateau}
trainer: {max_epochs: 100, validate_every: epoch, patience: 10}
