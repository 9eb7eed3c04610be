# SepFormer (Subakan et al., 2021) at its published size. run.sh fills in the rate, the talkers and the paths.
model:
  encoder: {name: conv, size: 256, window: 16, hop: 8}
  separator: sepformer
  loss_type: si_snr
data:
  train: {name: folders, seconds: 5}
  valid: {name: folders, seconds: 10}
  batch_size: 4
  valid_batch_size: 2
  workers: 2
optimizer: {name: adam, lr: 1.5e-4}
schedule: {name: cosine, warmup_steps: 2000, hold: 0.4}
trainer: {max_epochs: 40, validate_every: 10000, precision: bf16}
