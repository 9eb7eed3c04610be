#!/usr/bin/env bash
# Train a small denoiser on the sample audio, run it and score it: about five minutes on two cores.
config=denoise operands=""
. "$(dirname "$0")/../stages.sh"
audio=$here/audio

if stage 1 "mix a test set from unseen speakers and noises" && [ ! -f "$data/test/mixtures.csv" ]; then
  rm -rf "$data/test"
  enhkit mix --speech "$audio/speech/dev" --noise "$audio/noise/dev" --snr 0 15 --count 20 --seed 1 -o "$data/test"
fi
if stage 2 "train"; then
  train "data.train.speech=$(quoted "$audio/speech/train")" "data.train.noise=$(quoted "$audio/noise/train")" \
    "data.valid.speech=$(quoted "$audio/speech/dev")" "data.valid.noise=$(quoted "$audio/noise/dev")"
fi
if stage 3 "enhance"; then
  enhkit enhance "$data/test/noisy" -o "$exp/test" --model "$exp/model" --overwrite
fi
if stage 4 "score"; then
  score test "$data/test/clean" "$data/test/noisy"
fi
