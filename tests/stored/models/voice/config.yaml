format: 1
plugins:
  enhkit: 0.1.0
model:
  name: voice
  rate: 16000
  classes: 40
  posterior_encoder:
    kernels: 2
    channels: 4
    projection: 4
    highways: 1
    hidden: 4
    dropout: 0.0
    prenet:
    - 8
    - 4
    prenet_dropout: 0.5
  encoder:
    name: mel
    bands: 16
    window: 320
    hop: 160
    fft: 320
    preemphasis: 0.97
  decoder:
    name: postnet
    cbhg:
      kernels: 2
      channels: 4
      projection: 4
      highways: 1
      hidden: 4
      dropout: 0.0
    vocoder:
      name: griffin-lim
      iterations: 2
      momentum: 0.99
    crop: null
