#!/usr/bin/env bash
# Denoising on the Interspeech 2020 Deep Noise Suppression corpus, mixed on the fly.
config=dccrn operands=CORPUS
. "$(dirname "$0")/../stages.sh"

[ ! -d "$corpus/datasets" ] || corpus=$corpus/datasets

if stage 1 "link the files into training, validation and test sets"; then
  require clean noise test_set/synthetic/{no,with}_reverb/{noisy,clean}
  python "$here/prepare.py" "$corpus" "$data"
fi
if stage 2 "train"; then
  train "data.train.speech=$(quoted "$data/train/speech")" "data.train.noise=$(quoted "$data/train/noise")" \
    "data.valid.speech=$(quoted "$data/valid/speech")" "data.valid.noise=$(quoted "$data/valid/noise")"
fi
if stage 3 "enhance"; then
  for name in no_reverb with_reverb; do enhkit enhance "$data/$name/noisy" -o "$exp/$name" --model "$exp/model" --overwrite; done
fi
if stage 4 "score no_reverb, then with_reverb"; then
  for name in no_reverb with_reverb; do score "$name" "$data/$name/clean" "$data/$name/noisy"; done
fi
