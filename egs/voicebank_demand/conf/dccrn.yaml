# DCCRN-CL (Hu et al., 2020) at its published size. run.sh fills in the paths.
model:
  encoder: {name: stft, window: 400, hop: 100, fft: 512}
  separator: dccrn
  loss_type: si_snr
data:
  train: {name: folders, path: data/train, seconds: 3}
  valid: {name: folders, path: data/valid, seconds: null}
  batch_size: 16
  workers: 4
optimizer: {name: adam, lr: 1e-3}
schedule: {name: plateau, patience: 2}
trainer: {max_epochs: 100, validate_every: epoch, patience: 10}
