# A narrow Tacotron for a GPU: 16 kHz, phones as input, and attention steered by predicted durations.
model:
  name: tacotron
  rate: 16000
  text: {phones: true}
  text_encoder: {embedding: 128, prenet_dropout: 0.2, kernels: 7, channels: 64, dropout: 0.2}
  attention: {kind: durations, size: 32}
  mel_decoder: {reduction: 3, prenet: [128, 64], dropout: 0.15}
  encoder: {name: mel, window: 512, hop: 200, envelope: true}
  decoder: {name: postnet, vocoder: source-filter, cbhg: {channels: 64, projection: 128, dropout: 0.05}}
data:
  train: {name: ljspeech, path: data/voice, alignments: data/voice.ctm}
  batch_size: 48
  valid_batch_size: 64
optimizer: {name: adamw, lr: 2e-3, weight_decay: 0.05, betas: [0.9, 0.98]}
schedule: {name: cosine, warmup_steps: 200, floor: 0.02}
trainer: {max_steps: 12000, validate_every: 1000, monitor: distance, mode: min, clip: 1}
