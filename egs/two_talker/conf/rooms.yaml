# Third stage, for about 10 hours of one CPU core: both talkers at one microphone, in one room.
seed: 2
init: two-talker

data:
  batch_size: 8
  workers: 0
  train:
    name: mixing
    speech: data/speech/train
    noise: data/noise/train
    seconds: 6
    snr_db: [12, 35]
    simulated_rooms: {share: 0.45, rt60: [0.15, 0.75], distance: [0.3, 3]}  # The rest come from `rooms`, if given.
    reverb: 0.68
    augment:
      speed: [0.8, 1.12]
      speech_eq_db: 2
      hiss: 0.3
      rumble: 0.2
      high_snr: 0.35
      no_noise: 0.5
      narrow_band: 0.04
      resampled: 0.4
      pauses: 0.2
      splices: 0.6
      # The engine `talkers` takes care of turns and lone talkers, so nearly all items are overlap.
      fewer_talkers: 0.04
      conversation: 0.08
  valid:
    name: mixing
    speech: data/speech/dev
    seconds: 6
    count: 96
    simulated_rooms: {rt60: [0.3, 0.7]}
    reverb: 0.5

optimizer: {name: muon, lr: 1.5e-3, weight_decay: 0.05, betas: [0.9, 0.99]}
schedule: {name: linear, warmup_steps: 100, hold: 0.4}
trainer: {max_minutes: 600, validate_every: 1000, monitor: si_snr, average: 0.999, clip: 5, precision: bf16}
