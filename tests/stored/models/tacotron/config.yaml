format: 1
plugins:
  enhkit: 0.1.0
model:
  name: tacotron
  rate: 16000
  text:
    phones: false
    english: true
    symbols:
    - ' '
    - ','
    - .
    - '!'
    - '?'
    - a
    - b
    - c
    - d
    - e
    - f
    - g
    - h
    - i
    - j
    - k
    - l
    - m
    - n
    - o
    - p
    - q
    - r
    - s
    - t
    - u
    - v
    - w
    - x
    - y
    - z
    - ''''
  text_encoder:
    kernels: 2
    channels: 4
    projection: 4
    highways: 1
    hidden: 4
    dropout: 0.0
    embedding: 4
    prenet:
    - 4
    - 4
    prenet_dropout: 0.0
  attention:
    kind: location
    size: 4
    window: null
  mel_decoder:
    reduction: 5
    prenet:
    - 4
    - 4
    prenet_dropout: 0.0
    hidden: 8
    layers: 2
    dropout: 0.0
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
  guide:
    weight: 0.0
    width: 0.2
  sampling:
    final: 1.0
    start: 0
    end: 0
  max_seconds_per_symbol: 0.25
  speed: 1.0
