#!/usr/bin/env bash
# Denoising on VoiceBank-DEMAND, at 16 kHz.
config=dccrn operands=CORPUS
. "$(dirname "$0")/../stages.sh"

if stage 1 "resample to 16 kHz and hold two speakers out"; then
  require {clean,noisy}_trainset_28spk_wav {clean,noisy}_testset_wav
  python "$here/prepare.py" "$corpus" "$data"
fi
if stage 2 "train"; then
  train "data.train.path=$(quoted "$data/train")" "data.valid.path=$(quoted "$data/valid")"
fi
if stage 3 "enhance"; then
  enhkit enhance "$data/test/noisy" -o "$exp/test" --model "$exp/model" --overwrite
fi
if stage 4 "score"; then
  score test "$data/test/clean" "$data/test/noisy"
fi
