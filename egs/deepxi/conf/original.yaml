# The setting of Nicolson and Paliwal (2019).
model:
  encoder: {name: stft, window: 512, hop: 256, shape: symmetric_hamming, align: start}
  separator: {name: deepxi-resblstm, gain: mmse-lsa}

data:
  train: {name: deepxi, speech: corpus/speech/train, noise: corpus/noise/train, snr_db: [-10, 20]}
  valid: {name: deepxi, speech: corpus/speech/dev, noise: corpus/noise/dev, snr_db: [-10, 20]}
  batch_size: 10

optimizer: {name: adam, lr: 1e-3}
schedule: constant
trainer:
  max_epochs: 10
  validate_every: epoch
  rollback: true  # An epoch that is undone still counts as one of the ten.
  average: 0
