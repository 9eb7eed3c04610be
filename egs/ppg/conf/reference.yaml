# The reference setting: 39 MFCC values every 5 ms, three convolutions, two BLSTMs and 345 classes (1.30 M parameters),
# on LibriSpeech with Kaldi's ali.N.txt files. Every key of the model is written out; each is an option.
seed: 0

model:
  name: ppg
  rate: 16000
  classes: 345  # Or {file: data/lang/phones.txt}, which names them.
  encoder:
    name: mfcc
    preemphasis: 0.97
    window: 400
    hop: 80
    fft: 512
    bands: 80
    low: 30
    high: 7600
    reference_db: 20
    floor_db: -80
    coefficients: 13
    deltas: 2
    delta_width: 9
  network: {convs: 3, channels: 256, kernel: 3, lstms: 2, hidden: 128}

data:
  batch_size: 16
  train:
    name: phones
    audio: data/LibriSpeech/train-clean-100
    labels: {path: data/alignments, hop_ms: 5, first_label: 1, max_gap: 5}
    ids: null  # A list of ids, one a line. Give data.valid the same keys and the test list; without it, 5% are held out.
    seconds: 4

optimizer: {name: adam, lr: 1e-3}
schedule: {name: cosine, warmup_steps: 0}
trainer: {max_epochs: 50, validate_every: 1000, monitor: accuracy}
