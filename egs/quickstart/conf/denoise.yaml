# A small causal denoiser for two CPU cores. The paths start at the repository's root.
model:
  encoder: {name: stft, window: 512, hop: 256}
  separator: {name: band-gru, size: 32, inner: 32, blocks: 1}
  loss:
    - {output: spectrum, criterion: compressed, weight: 100}
    - {output: waveform, criterion: thresholded_snr, weight: 0.05}

data:
  batch_size: 8
  train:
    name: mixing
    speech: egs/quickstart/audio/speech/train
    noise: egs/quickstart/audio/noise/train
    seconds: 2
    snr_db: [-5, 20]
    level_db: [-25, -25]
    augment:  # Five minutes of speech and a dozen noises go a long way only when they are varied.
      speed: [0.6, 1.2]  # Down to deeper voices than any in the sample.
      speech_eq_db: 8
      noise_speed: [0.5, 2]
      noise_eq_db: 12
      hiss: 0.2
      resampled: 0.6
      hum: 0.1
      high_snr: 0.1
  valid:
    name: mixing
    speech: egs/quickstart/audio/speech/dev
    noise: egs/quickstart/audio/noise/dev
    level_db: [-25, -25]
    count: 32

optimizer: {name: muon, lr: 5e-3, weight_decay: 0.02}
schedule: {name: linear, warmup_steps: 30}
trainer: {max_minutes: 4, validate_every: 500}
