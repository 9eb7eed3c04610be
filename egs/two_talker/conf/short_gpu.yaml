# Untried: a first stage with a stronger network, sized for minutes on a large GPU.
seed: 0

model:
  num_sources: 2
  encoder: {name: stft, window: 640, hop: 320}
  separator: {name: grid-mask}
  loss:  # Not scale-invariant, so each source comes back at its level in the mixture.
    - {output: waveform, criterion: {name: thresholded_snr, max_db: 30}}

data:
  batch_size: 12
  workers: 2
  train:
    name: mixing
    speech: data/speech/train
    seconds: 3.98  # 200 frames.
    ratio_db: [-6, 6]
    augment:
      speed: [0.8, 1.2]
      speech_eq_db: 4
      narrow_band: 0.04
      pauses: 0.12
      fewer_talkers: 0.04
      turns: 0.04
  valid: {name: mixing, speech: data/speech/dev, seconds: 6, count: 96}

optimizer: {name: muon, lr: 4e-3, weight_decay: 0.05, betas: [0.9, 0.99]}
schedule: {name: linear, warmup_steps: 100, hold: 0.2, floor: 0.4}
trainer: {max_steps: 6000, validate_every: 1000, monitor: si_snr, average: 0.995, clip: 5, precision: bf16}
