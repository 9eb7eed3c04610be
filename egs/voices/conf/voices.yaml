model: {name: voice-net, mean_reach: 25}
task: {name: speaker_labels, voices: 7700, teacher_weight: 20}  # Three voices for each speaker.

data:
  batch_size: 64
  workers: 0
  train:
    name: speakers
    speech: [data/speech, data/librispeech]
    noise: data/noise
    teacher: data/teacher.npz
    rumble: 0.25

optimizer: {name: muon, lr: 4e-3, weight_decay: 0.05, betas: [0.9, 0.99]}
schedule: {name: linear, warmup_steps: 30, hold: 0.3}
trainer: {max_steps: 12000, validate_every: 600, average: 0.995}
