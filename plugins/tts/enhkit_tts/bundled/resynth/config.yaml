format: 1
plugins:
  enhkit: 0.1.0
model:
  name: enhancement
  encoder:
    name: stft
    window: 512
    hop: 256
    fft: null
    shape: sqrt_hann
    align: causal
    remove_offset: true
  decoder: null
  rate: 16000
  num_sources: 1
  loss:
  - output: spectrum
    criterion:
      name: compressed
      exponent: 0.3
      phase_weight: 0.4
      removal_weight: 1.5
    target: null
    weight: 100.0
    stft_consistency: true
  - output: waveform
    criterion:
      name: loudness
    target: null
    weight: 2.5
    stft_consistency: false
  - output: waveform
    criterion:
      name: thresholded_snr
      max_db: 35.0
    target: null
    weight: 0.2
    stft_consistency: false
  loss_type: null
  mask_type: null
  stft_consistency: false
  assignment: pit
  mixture_consistency: false
  ref_channel: 0
  heads:
    ppg:
      init: null
      model:
        name: ppg
        rate: 16000
        encoder:
          name: mfcc
          window: 400
          hop: 160
          fft: 512
          align: center
          preemphasis: 0.97
          bands: 40
          low: 30.0
          high: 7600.0
          reference_db: 0.0
          floor_db: -50.0
          coefficients: null
          deltas: 0
          delta_width: 9
          level_frames: 40
        classes:
        - SIL
        - AA
        - AE
        - AH
        - AO
        - AW
        - AY
        - B
        - CH
        - D
        - DH
        - EH
        - ER
        - EY
        - F
        - G
        - HH
        - IH
        - IY
        - JH
        - K
        - L
        - M
        - N
        - NG
        - OW
        - OY
        - P
        - R
        - S
        - SH
        - T
        - TH
        - UH
        - UW
        - V
        - W
        - Y
        - Z
        - ZH
        network:
          planes:
          - 16
          - 16
          convs: 1
          channels: 160
          kernel: 1
          blocks: 8
          block_kernel: 7
          lstms: 0
          hidden: 128
          dropout: 0.0
          stride: 2
        masking:
          count: 1
          frames: 4
          bands: 4
          warp: 1.0
      input: estimates
      frozen: true
      loss: none
      weight: 1.0
    speech:
      init: null
      model:
        name: voice
        rate: 16000
        classes: 40
        posterior_encoder:
          kernels: 6
          channels: 32
          projection: 128
          highways: 2
          hidden: 96
          dropout: 0.0
          prenet:
          - 96
          - 64
          prenet_dropout: 0.0
        encoder:
          name: mel
          bands: 80
          window: 512
          hop: 160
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
          crop: 16
        follow: true
      input: ppg
      frozen: true
      loss: none
      weight: 1.0
  declip: true
  separator:
    name: band-filter
    size: 128
    hidden: 64
    blocks: 2
    channels: 32
    bands:
    - - 8
      - 8
    - - 4
      - 16
    - - 4
      - 32
    mean_seconds: 1.5
