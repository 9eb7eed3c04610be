# Second stage: longer mixtures, with pauses, turns, lone talkers and mild noise.
seed: 1
init: exp/short/last

data:
  batch_size: 4
  workers: 0
  train:
    name: mixing
    speech: data/speech/train
    noise: data/noise/train
    seconds: 6
    snr_db: [12, 35]
    augment:
      speed: [0.8, 1.12]
      speech_eq_db: 2
      hiss: 0.3
      rumble: 0.2
      high_snr: 0.35
      no_noise: 0.55
      narrow_band: 0.04
      resampled: 0.4
      pauses: 0.2
      splices: 0.6
      fewer_talkers: 0.12
      turns: 0.18
  valid: {name: mixing, speech: data/speech/dev, seconds: 6, count: 48}

optimizer: {name: muon, lr: 2e-3, weight_decay: 0.05, betas: [0.9, 0.99]}
schedule: {name: linear, warmup_steps: 15, hold: 0.1}
trainer: {max_steps: 10500, validate_every: 1000, monitor: si_snr, average: 0.997, clip: 5, precision: bf16}
