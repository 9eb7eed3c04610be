# SepFormer (Subakan et al., 2021), for WSJ0-2mix.
model:
  rate: 8000
  num_sources: 2
  encoder: {name: conv, size: 256, window: 16, hop: 8}
  separator: {name: sepformer, size: 256, hidden: 1024, heads: 8, chunk: 250, blocks: 2, intra_layers: 8, inter_layers: 8}
  loss: [{output: waveform, criterion: si_snr}]

data:
  train: {name: folders, path: data/train, seconds: 4}
  valid: {name: folders, path: data/valid}
  batch_size: 1

optimizer: {name: adam, lr: 1.5e-4}
schedule: {name: plateau}
trainer: {max_epochs: 100, validate_every: epoch, patience: 10}
