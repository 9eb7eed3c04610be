# GTCRN (Rong et al., 2024): stream/onnx_models/gtcrn_simple.onnx in github.com/Xiaobin-Rong/gtcrn
rate: 16000
hop: 256
window: 512
window_shape: sqrt_hann
padding: reflect
graphs:
  - input: mix
    output: enh
    states:
      conv_cache: conv_cache_out
      tra_cache: tra_cache_out
      inter_cache: inter_cache_out
