# Causal Conv-TasNet (Luo and Mesgarani, 2019) at its published size, with windows of 2 ms. run.sh fills in the folders.
model:
  encoder: {name: conv, size: 512, window: 32, hop: 16, activation: linear}
  separator: {name: tcn, causal: true}
  loss: [{output: waveform, criterion: thresholded_snr}]
data:
  train: {name: mixing, seconds: 4, snr_db: [-5, 20], augment: {speech_eq_db: 4, noise_eq_db: 8, high_snr: 0.1}}
  valid: {name: mixing, seconds: 10, count: 500}
  batch_size: 16
  workers: 4
optimizer: {name: adamw, lr: 1e-3, weight_decay: 0.01}
schedule: {name: cosine, warmup_steps: 2000}
trainer: {max_steps: 500000, validate_every: 5000}
