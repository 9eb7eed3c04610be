# Tacotron's reference setting, for a corpus the size of LJSpeech. It reads characters and needs no alignments.
model:
  name: tacotron
  rate: 22050
  text: {phones: false}
  encoder: {name: mel, bands: 80, window: 1102, hop: 275, fft: 2048, preemphasis: 0.97}
  text_encoder: {embedding: 256, prenet: [256, 128], prenet_dropout: 0.5, kernels: 16, channels: 128, highways: 4, hidden: 128}
  attention: {kind: content, size: 256}  # `location` aligns in far fewer steps.
  mel_decoder: {reduction: 5, prenet: [256, 128], prenet_dropout: 0.5, hidden: 256, layers: 2}
  decoder: {name: postnet, cbhg: {kernels: 8}, vocoder: {name: griffin-lim, iterations: 50, momentum: 0}}
  guide: {weight: 0, width: 0.2}  # A weight of 1 turns guided attention on.
  sampling: {final: 1, start: 0, end: 0}  # A `final` below 1 turns scheduled sampling on.
data:
  train: {name: ljspeech, path: data/LJSpeech-1.1}
  batch_size: 32
optimizer: {name: adam, lr: 1e-3}
schedule: {name: noam, warmup_steps: 4000}
trainer: {max_steps: 200000, validate_every: 1000, monitor: distance, mode: min, clip: 5, clip_by: tensor}
