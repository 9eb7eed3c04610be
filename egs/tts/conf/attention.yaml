# A narrow Tacotron that needs no alignments: location-sensitive, guided attention, ended by its stop output.
model:
  name: tacotron
  rate: 16000
  text: {phones: true}
  text_encoder: {embedding: 128, prenet_dropout: 0.2, kernels: 7, channels: 64, dropout: 0.2}
  attention: {kind: location, size: 64, window: 4}
  mel_decoder: {reduction: 5, prenet: [128, 64], dropout: 0.1}
  decoder: {name: postnet, cbhg: {channels: 64, projection: 128, dropout: 0.05}}
  guide: {weight: 2}
data:
  train: {name: ljspeech, path: data/voice}
  batch_size: 64
optimizer: {name: adamw, lr: 2e-3, weight_decay: 0.05, betas: [0.9, 0.98]}
schedule: {name: cosine, warmup_steps: 200, floor: 0.02}
trainer: {max_steps: 5000, validate_every: 500, monitor: distance, mode: min, clip: 1}
