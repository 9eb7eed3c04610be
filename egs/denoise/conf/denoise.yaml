# The bundled denoiser. run.sh fills in the data folders.
seed: 0

model:
  encoder: {name: stft, window: 512, hop: 256, remove_offset: true}
  separator: {name: band-gru, speech_probability: true, filter_size: 32}
  loss:
    - output: spectrum
      criterion: {name: compressed, removal_weight: 2, phase_weight: 0.35}
      weight: 100
      stft_consistency: true
    - {output: waveform, criterion: loudness, weight: 3}
    - {output: waveform, criterion: {name: thresholded_snr, max_db: 35}, weight: 0.15}
    - {output: speech_probability, target: activity, criterion: bce, weight: 0.7}

data:
  batch_size: 24
  workers: 1
  train:
    name: mixing
    speech: data/speech/train
    noise: data/noise/train
    rir: data/rir/train
    seconds: 4
    balance: 0.7
    snr_db: [-5, 20]
    level_db: [-25, -25]  # The network ignores level, and the compressed loss does not.
    reverb: 0.2
    augment:
      speed: [0.85, 1.18]
      speech_eq_db: 8
      noise_speed: [0.6, 1.5]
      noise_eq_db: 12
      second_noise: 0.5
      babble: 0.16
      hiss: 0.12
      hum: 0.06
      clicks: 0.04
      rumble: 0.3
      wind: 0.06
      narrow_band: 0.1
      resampled: 0.6
      pauses: 0.5
      dropouts: 0.03
      high_snr: 0.15
      room_tone: 0.3
      no_noise: 0.08
      no_speech: 0.015
      level_steps: {share: 0.1, new_voice: 0.5, faint_noise: 0.8}
      sustained: 0.05
  valid:
    name: mixing
    speech: data/speech/dev
    noise: data/noise/dev
    seconds: 8
    count: 24
    snr_db: [0, 20]
    level_db: [-25, -25]
    augment: {resampled: 0.6}

optimizer: {name: muon, lr: 3e-3, weight_decay: 0.02}
schedule: {name: linear, warmup_steps: 50, hold: 0.2}
trainer: {max_steps: 20000, validate_every: 2000, average: 0.998, clip: 5, precision: bf16}
