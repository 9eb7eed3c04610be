# First stage of the bundled two-talker model: many short mixtures. run.sh fills in the data folders.
seed: 0

model:
  num_sources: 2
  encoder: {name: stft, window: 800, hop: 320}
  separator: {name: pitch-grid}

data:
  batch_size: 6
  workers: 0
  train:
    name: mixing
    speech: data/speech/train
    seconds: 3
    augment: {speed: [0.8, 1.12], speech_eq_db: 3, fewer_talkers: 0.03, turns: 0.03}
  valid: {name: mixing, speech: data/speech/dev, seconds: 6, count: 48}

optimizer: {name: muon, lr: 2.4e-3, weight_decay: 0.05, betas: [0.9, 0.99]}
schedule: {name: constant, warmup_steps: 30}
trainer: {max_steps: 6400, validate_every: 500, monitor: si_snr, average: 0.995, clip: 5, precision: bf16}
