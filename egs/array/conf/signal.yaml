# Trained end to end: the gradient of the waveform's error reaches the masks through the beamformer.
model:
  encoder: {name: stft, window: 1024, hop: 256, shape: hann}
  separator: {name: beamformer, hidden: 128, layers: 1, method: wiener, post_mask: 0.5}
  loss: [{output: waveform, criterion: snr}]

data:
  train: {name: folders, path: data/train, seconds: 2}
  valid: {name: folders, path: data/valid, seconds: null}
  batch_size: 4
  workers: 0

optimizer: {name: muon, lr: 3e-3}
schedule: {name: linear, warmup_steps: 20}
trainer: {max_steps: 900, validate_every: 900, average: 0.98}
