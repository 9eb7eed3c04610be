# Speech, noise and dereverberation masks, each trained against its own label; they drive WPE and then MVDR.
model:
  encoder: {name: stft, window: 1024, hop: 256, shape: hann}
  separator: {name: beamformer, hidden: 128, layers: 1, num_noises: 1, wpe: true, taps: 5, delay: 3, activation: tanh}
  loss_type: mask_mse
  mask_type: psm^2

data:
  train: {name: folders, path: data/train, seconds: 2}
  valid: {name: folders, path: data/valid, seconds: null}
  batch_size: 4
  workers: 0

optimizer: {name: muon, lr: 3e-3}
schedule: {name: linear, warmup_steps: 20}
trainer: {max_steps: 300, validate_every: 300, average: 0.95}
