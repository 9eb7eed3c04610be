# The voice of the bundled `resynth`: voice.yaml, narrowed until one CPU core trains it in twenty minutes.
model:
  name: voice
  posterior_encoder: {prenet: [96, 64], prenet_dropout: 0, kernels: 6, channels: 32, projection: 128, highways: 2, hidden: 96}
  encoder: {name: mel, window: 512, hop: 160, envelope: true}
  follow: true
  decoder: {name: postnet, vocoder: source-filter, crop: 16, cbhg: {kernels: 3, channels: 32, projection: 64, highways: 1, hidden: 48}}
data:
  train: {name: posteriors, path: data/voice, ppg: ppg, seconds: 0.8, confusion: 0.8, formants: [0.8, 1.15], snr: [10, 40]}
  batch_size: 16
  workers: 0
optimizer: {name: muon, lr: 5e-3, weight_decay: 0.02, betas: [0.9, 0.98]}
schedule: {name: linear, warmup_steps: 30, hold: 0.3, floor: 0.02}
trainer: {max_steps: 3700, validate_every: 600, clip: 1}
