#!/usr/bin/env bash
# Train the echo canceller on CORPUS/speech/train and CORPUS/noise/train. Install it first: pip install egs/echo
config=echo operands=CORPUS
. "$(dirname "$0")/../stages.sh"
require speech/train speech/dev noise/train

if stage 1 "simulate calls to listen to, from unseen speakers"; then
  enhkit mix --speech "$corpus/speech/dev" --input far_end --seconds 12 --count 8 -o "$data/calls" --skip-existing
fi
if stage 2 "train"; then
  train "data.train.speech=$(quoted "$corpus/speech/train")" "data.train.noise=$(quoted "$corpus/noise/train")" \
    "data.valid.speech=$(quoted "$corpus/speech/train")"
fi
if stage 3 "cancel the echo"; then
  enhkit enhance "$data/calls/noisy" --with "far_end=$data/calls/far_end" -o "$exp/calls" --model "$exp/model" --overwrite
fi
if stage 4 "score beside Speex"; then
  python "$here/evaluate.py" "$exp/model" "$corpus/speech/dev"
fi
