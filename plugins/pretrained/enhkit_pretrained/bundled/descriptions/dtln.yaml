# DTLN (Westhausen and Meyer, 2020): pretrained_model/model_1.onnx and model_2.onnx in github.com/breizhn/DTLN
rate: 16000
hop: 128
window: 512
window_shape: rectangular
graphs:
  - input: input_2
    takes: magnitude
    output: activation_2
    gives: mask
    states:
      input_3: tf_op_layer_stack_2
  - input: input_4
    takes: samples
    output: conv1d_3
    gives: samples
    states:
      input_5: tf_op_layer_stack_5
