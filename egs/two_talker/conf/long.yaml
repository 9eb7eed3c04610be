# Second stage: longer mixtures, with pauses, turns, lone talkers and mild noise.
seed: 1
init: exp/short/last

data:
  batch_size: 12
  workers: 0
  train:
    name: mixing
    speech: data/speech/train
    noise: data/noise/train
    seconds: 4.98
    snr_db: [15, 35]
    augment:
      speed: [0.8, 1.1]
      speech_eq_db: 3
      hiss: 0.25
      no_noise: 0.7
      pauses: 0.15
      fewer_talkers: 0.15
      turns: 0.08
  valid: {name: mixing, speech: data/speech/dev, seconds: 4, count: 48}

optimizer: {name: muon, lr: 1.6e-3, weight_decay: 0.05, betas: [0.9, 0.99]}
schedule: {name: linear, warmup_steps: 15}
trainer: {max_steps: 140, validate_every: 500, monitor: si_snr, average: 0.99, clip: 5, precision: bf16}
