format: 1
plugins:
  enhkit: 0.1.0
model:
  name: tacotron
  rate: 16000
  text:
    phones: true
    english: true
    symbols:
    - ' '
    - ','
    - .
    - '!'
    - '?'
    - B
    - CH
    - D
    - DH
    - F
    - G
    - HH
    - JH
    - K
    - L
    - M
    - N
    - NG
    - P
    - R
    - S
    - SH
    - T
    - TH
    - V
    - W
    - Y
    - Z
    - ZH
    - AA
    - AE
    - AH
    - AO
    - AW
    - AY
    - EH
    - ER
    - EY
    - IH
    - IY
    - OW
    - OY
    - UH
    - UW
    - AH0
    - ER0
    - IH0
    - IY0
    - OW0
    - UW0
  text_encoder:
    kernels: 5
    channels: 48
    projection: 128
    highways: 2
    hidden: 96
    dropout: 0.1
    embedding: 64
    prenet:
    - 128
    - 96
    prenet_dropout: 0.05
  attention:
    kind: durations
    size: 16
    window: null
  mel_decoder:
    reduction: 4
    prenet:
    - 96
    - 48
    prenet_dropout: 0.5
    hidden: 192
    layers: 1
    dropout: 0.05
  encoder:
    name: mel
    bands: 80
    window: 512
    hop: 200
    fft: null
    preemphasis: 0.97
    envelope: true
  decoder:
    name: postnet
    cbhg:
      kernels: 3
      channels: 32
      projection: 64
      highways: 1
      hidden: 48
      dropout: 0.0
    vocoder:
      name: source-filter
      channels: 48
    crop: 32
  guide:
    weight: 0.0
    width: 0.2
  sampling:
    final: 1.0
    start: 0
    end: 0
  max_seconds_per_symbol: 0.25
  speed: 1.0
