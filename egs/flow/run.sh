#!/usr/bin/env bash
# Train the flow-matching enhancer on CORPUS/{speech,noise}/{train,dev}. Install it first: pip install egs/flow
config=flow operands=CORPUS
. "$(dirname "$0")/../stages.sh"
require speech/train speech/dev noise/train noise/dev

if stage 1 "mix a test set from unseen speakers and noises" && [ ! -f "$data/test/mixtures.csv" ]; then
  rm -rf "$data/test"
  enhkit mix --speech "$corpus/speech/dev" --noise "$corpus/noise/dev" --snr 0 15 --count 40 --seed 1 -o "$data/test"
fi
if stage 2 "train"; then
  train "data.train.speech=$(quoted "$corpus/speech/train")" "data.train.noise=$(quoted "$corpus/noise/train")" \
    "data.valid.speech=$(quoted "$corpus/speech/dev")" "data.valid.noise=$(quoted "$corpus/noise/dev")"
fi
if stage 3 "enhance"; then
  enhkit enhance "$data/test/noisy" -o "$exp/test" --model "$exp/model" --overwrite
fi
if stage 4 "score"; then
  score test "$data/test/clean" "$data/test/noisy"
fi
