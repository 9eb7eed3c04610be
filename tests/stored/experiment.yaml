seed: 3
model:
  encoder: {name: stft, window: 64, hop: 32}
  separator: {name: rnn, hidden: 16, layers: 1, cell: gru, dropout: 0.1}
data:
  batch_size: 4
  workers: 0
  train:
    name: mixing
    speech: speech
    noise: noise
    seconds: 0.4
    residual_db: -38
    augment:
      speed: [0.85, 1.18]
      speech_eq_db: 8
      noise_speed: [0.6, 1.5]
      noise_eq_db: 12
      second_noise: 0.5
      babble: 0.15
      hiss: 0.15
      hum: 0.15
      clicks: 0.15
      wind: 0.15
      rumble: 0.3
      narrow_band: 0.2
      resampled: 0.6
      pauses: 0.5
      splices: 0.3
      dropouts: 0.2
      high_snr: 0.15
      room_tone: 0.3
      no_noise: 0.08
  valid: {name: mixing, speech: speech, noise: noise, seconds: 0.4, count: 4}
optimizer: {name: muon, lr: 1e-2, weight_decay: 0.01}
schedule: {name: cosine, warmup_steps: 2, floor: 0.3}
trainer: {max_steps: 8, validate_every: 2, average: 0.9, device: cpu}
