# The bundled `resynth`: a trained denoiser with two frozen heads. compose.py builds it; nothing is trained.
init: studio
model:
  heads:
    ppg: {init: ppg, loss: none}
    speech: {init: exp/tts/voice, input: ppg, loss: none}
