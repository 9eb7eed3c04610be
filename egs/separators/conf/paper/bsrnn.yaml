# Band-split RNN (Luo and Yu, 2023): the model that takes the vocals out of music, with its 41 bands.
model:
  rate: 44100
  num_sources: 1
  encoder: {name: stft, window: 2048, hop: 512, shape: hann}
  separator: {name: bsrnn, size: 128, hidden: 256, mask_hidden: 512, blocks: 12}
  loss: [{output: spectrum, criterion: l1}, {output: waveform, criterion: l1}]

data:
  train: {name: folders, path: data/train, seconds: 4}
  valid: {name: folders, path: data/valid}
  batch_size: 2

optimizer: {name: adam, lr: 1e-3}
schedule: {name: plateau}
trainer: {max_epochs: 100, validate_every: epoch, patience: 10}
