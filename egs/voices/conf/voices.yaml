model: {name: voice-net}
task: {name: speaker_labels, voices: 7700}  # Three for each speaker.

data:
  batch_size: 64
  workers: 0
  train:
    name: speakers
    speech: [data/speech, data/librispeech]
    noise: data/noise

optimizer: {name: muon, lr: 5e-3, weight_decay: 0.05, betas: [0.9, 0.99]}
schedule: {name: linear, warmup_steps: 30, hold: 0.3}
trainer: {max_steps: 5000, validate_every: 400, average: 0.995}
