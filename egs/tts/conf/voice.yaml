# A voice for a GPU: phone posteriors to speech.
model:
  name: voice
  posterior_encoder: {prenet_dropout: 0.1, kernels: 8, channels: 48, dropout: 0.1}
  encoder: {name: mel, window: 512, hop: 160, envelope: true}
  follow: true
  decoder: {name: postnet, vocoder: source-filter, cbhg: {kernels: 6, channels: 32, projection: 128, highways: 2, hidden: 96}}
data:
  train: {name: posteriors, path: data/voice, ppg: ppg}
  batch_size: 48
  workers: 2
optimizer: {name: adamw, lr: 2e-3, weight_decay: 0.05, betas: [0.9, 0.98]}
schedule: {name: cosine, warmup_steps: 200, floor: 0.02}
trainer: {max_steps: 12000, validate_every: 1000, clip: 1}
