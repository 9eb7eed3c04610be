# Conv-TasNet (Luo and Mesgarani, 2019) at its published size. run.sh fills in the rate, the talkers and the paths.
model:
  encoder: {name: conv, size: 512, window: 16, hop: 8, activation: linear}
  separator: tcn
  loss_type: si_snr
data:
  train: {name: folders, seconds: 3}
  valid: {name: folders, seconds: 10}
  batch_size: 24
  valid_batch_size: 8
  workers: 4
optimizer: {name: adam, lr: 1e-3}
schedule: {name: plateau, patience: 5}
trainer: {max_epochs: 50, validate_every: 2000, patience: 30}
