# Untried: the second stage after short_gpu.yaml, on mixtures as long as the chunks of `enhkit separate`.
seed: 1
init: exp/short/last

data:
  batch_size: 6
  workers: 2
  train:
    name: mixing
    speech: data/speech/train
    noise: data/noise/train
    seconds: 9.98  # 500 frames.
    ratio_db: [-6, 6]
    snr_db: [12, 35]
    augment:
      speed: [0.8, 1.2]
      speech_eq_db: 4
      noise_speed: [0.7, 1.4]
      noise_eq_db: 8
      hiss: 0.25
      no_noise: 0.7
      narrow_band: 0.04
      pauses: 0.3
      dropouts: 0.08
      fewer_talkers: 0.08
      turns: 0.2
  valid: {name: mixing, speech: data/speech/dev, seconds: 6, count: 96}

optimizer: {name: muon, lr: 1.6e-3, weight_decay: 0.05, betas: [0.9, 0.99]}
schedule: {name: linear, warmup_steps: 30}
trainer: {max_steps: 2500, validate_every: 1000, monitor: si_snr, average: 0.995, clip: 5, precision: bf16}
