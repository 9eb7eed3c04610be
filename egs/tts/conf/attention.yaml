# A narrow Tacotron that needs no alignments: location-sensitive, guided attention, ended by its stop output.
# README.md has the command for its second stage.
model:
  name: tacotron
  rate: 16000
  text: {phones: true}
  text_encoder: {embedding: 64, prenet: [128, 96], prenet_dropout: 0.05, kernels: 5, channels: 32, projection: 96, highways: 2, hidden: 64, dropout: 0.1}
  attention: {kind: location, size: 32, window: 4}
  mel_decoder: {reduction: 4, prenet: [96, 48], hidden: 160, layers: 1, dropout: 0.05}
  encoder: {name: mel, window: 512, hop: 200, envelope: true}
  decoder: {name: postnet, vocoder: source-filter, crop: 32, cbhg: {kernels: 3, channels: 32, projection: 64, highways: 1, hidden: 48}}
  guide: {weight: 4}
data:
  train: {name: ljspeech, path: data/voice}
  batch_size: 16
  valid_batch_size: 32
  workers: 0
optimizer: {name: muon, lr: 4e-3, weight_decay: 0.05, betas: [0.9, 0.98]}
schedule: {name: linear, warmup_steps: 50, hold: 0.3, floor: 0.02}
trainer: {max_steps: 3500, validate_every: 500, monitor: distance, mode: min, average: 0.995, clip: 1}
