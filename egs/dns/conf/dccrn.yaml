# DCCRN-CL (Hu et al., 2020) at its published size. run.sh fills in the folders.
model:
  encoder: {name: stft, window: 400, hop: 100, fft: 512}
  separator: dccrn
  loss_type: si_snr
data:
  train: {name: mixing, seconds: 4, snr_db: [-5, 20], level_db: [-35, -15]}
  valid: {name: mixing, seconds: 10, snr_db: [0, 20], count: 500}
  batch_size: 32
  valid_batch_size: 8
  workers: 4
optimizer: {name: adam, lr: 1e-3}
schedule: {name: plateau, patience: 2}
trainer: {max_steps: 400000, validate_every: 5000, patience: 10}
