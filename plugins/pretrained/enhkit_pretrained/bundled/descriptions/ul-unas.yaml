# UL-UNAS (Rong et al., 2025): ulunas_onnx/onnx_models/ulunas_stream_simple.onnx in github.com/Xiaobin-Rong/ul-unas
rate: 16000
hop: 256
window: 512
window_shape: hann
padding: reflect
graphs:
  - input: mix
    output: enh
    states:
      conv_cache: conv_cache_out
      tfa_cache: tfa_cache_out
      inter_cache: inter_cache_out
