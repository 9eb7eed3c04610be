# The bundled studio model. run.sh fills in the data folders.
seed: 2

model:
  encoder: {name: stft, window: 512, hop: 256, remove_offset: true}
  separator: {name: band-filter, blocks: 3}
  declip: true
  loss:
    - output: spectrum
      criterion: {name: compressed, removal_weight: 1.5, phase_weight: 0.4}
      weight: 100
      stft_consistency: true
    - {output: waveform, criterion: loudness, weight: 2.5}
    - {output: waveform, criterion: {name: thresholded_snr, max_db: 35}, weight: 0.2}

data:
  batch_size: 16
  workers: 0
  train:
    name: mixing
    speech: data/speech/train
    noise: data/noise/train
    rir: data/rir/train
    rooms: data/rooms/train
    simulated_rooms: {share: 0.45, rt60: [0.15, 0.9], distance: [0.3, 3]}
    noise_in_room: 0.5
    reverb: 0.33
    target: early
    early_seconds: 0.03
    decay_seconds: 0.1
    seconds: 3
    balance: 0.7
    snr_db: [-4, 22]
    level_db: [-25, -25]  # The network ignores level, and the compressed loss does not.
    augment:
      speed: [0.85, 1.18]
      speech_eq_db: 7
      noise_speed: [0.6, 1.5]
      noise_eq_db: 12
      second_noise: 0.5
      babble: 0.16
      hiss: 0.12
      hum: 0.06
      clicks: 0.04
      rumble: 0.3
      wind: 0.06
      narrow_band: 0.08
      resampled: 0.6
      pauses: 0.5
      dropouts: 0.03
      high_snr: 0.15
      room_tone: 0.1
      no_noise: 0.06
      no_speech: 0.015
      level_steps: {share: 0.1, new_voice: 0.5, faint_noise: 0.8}
      sustained: {share: 0.15, screams: 0.6, pitch_hz: [100, 1700]}
      clipping: {share: 0.05, depth_db: [1, 9]}
      codec: {share: 0.03, codecs: [mp3, vorbis, mulaw]}
  valid:
    name: mixing
    speech: data/speech/dev
    noise: data/noise/dev
    rir: data/rir/dev
    reverb: 0.3
    target: early
    early_seconds: 0.03
    decay_seconds: 0.1
    seconds: 8
    count: 24
    snr_db: [0, 20]
    level_db: [-25, -25]
    augment: {resampled: 0.6}

optimizer: {name: muon, lr: 2e-3, weight_decay: 0.02}
schedule: {name: linear, warmup_steps: 100, hold: 0.25}
trainer: {max_minutes: 1020, validate_every: 500, average: 0.995, clip: 5, precision: bf16}
