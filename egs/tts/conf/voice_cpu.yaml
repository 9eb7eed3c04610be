# The voice of the bundled `resynth`: voice.yaml, narrowed until one CPU core trains it in half an hour.
model:
  name: voice
  posterior_encoder: {prenet: [96, 64], prenet_dropout: 0, kernels: 6, channels: 32, projection: 128, highways: 2, hidden: 96}
  encoder: {name: mel, window: 512, hop: 160, envelope: true}
  follow: true
  decoder: {name: postnet, vocoder: source-filter, crop: 16, cbhg: {kernels: 3, channels: 32, projection: 64, highways: 1, hidden: 48}}
data:
  train: {name: posteriors, path: data/voice, ppg: ppg, seconds: 1.6, confusion: 0.5, formants: [0.8, 1.15], snr: [10, 40]}
  batch_size: 10
  workers: 0
optimizer: {name: muon, lr: 3e-3, weight_decay: 0.02, betas: [0.9, 0.98]}
schedule: {name: linear, warmup_steps: 30, hold: 0.3, floor: 0.02}
trainer: {max_steps: 6400, validate_every: 600, average: 0.99, clip: 1}
