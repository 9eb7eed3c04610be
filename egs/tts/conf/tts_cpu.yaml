# The bundled `tts`: tts.yaml, narrowed until one CPU core trains it in half an hour.
model:
  name: tacotron
  rate: 16000
  text: {phones: true}
  text_encoder: {embedding: 64, prenet: [128, 96], prenet_dropout: 0.05, kernels: 5, channels: 48, projection: 128, highways: 2, hidden: 96, dropout: 0.1}
  attention: {kind: durations, size: 16}
  mel_decoder: {reduction: 4, prenet: [96, 48], hidden: 192, layers: 1, dropout: 0.05}
  encoder: {name: mel, window: 512, hop: 200, envelope: true}
  decoder: {name: postnet, vocoder: source-filter, crop: 32, cbhg: {kernels: 3, channels: 32, projection: 64, highways: 1, hidden: 48}}
data:
  train: {name: ljspeech, path: data/voice, alignments: data/voice.ctm}
  batch_size: 12
  valid_batch_size: 32
  workers: 0
optimizer: {name: muon, lr: 4e-3, weight_decay: 0.05, betas: [0.9, 0.98]}
schedule: {name: linear, warmup_steps: 50, hold: 0.3, floor: 0.02}
trainer: {max_steps: 2700, validate_every: 500, monitor: distance, mode: min, clip: 1}
