#!/usr/bin/env bash
# Teach a small student with the bundled denoiser on noisy audio alone, and score it beside its teacher.
config=student operands=CORPUS options="count unlabelled" count=40 unlabelled=600
. "$(dirname "$0")/../stages.sh"
require speech/train speech/dev noise/train noise/dev

if stage 1 "mix noisy recordings, and a test set from unseen speakers and noises"; then
  if [ ! -f "$data/train/mixtures.csv" ]; then
    enhkit mix --speech "$corpus/speech/train" --noise "$corpus/noise/train" --snr 0 20 --count "$unlabelled" -o "$data/train"
  fi
  if [ ! -f "$data/test/mixtures.csv" ]; then
    enhkit mix --speech "$corpus/speech/dev" --noise "$corpus/noise/dev" --snr 0 15 --count "$count" --seed 1 -o "$data/test"
  fi
fi
if stage 2 "train on the noisy recordings alone"; then
  train "data.train.path=$(quoted "$data/train/noisy")"
fi
if stage 3 "enhance"; then
  enhkit enhance "$data/test/noisy" -o "$exp/teacher" --model denoise --overwrite
  enhkit enhance "$data/test/noisy" -o "$exp/student" --model "$exp/model" --overwrite
fi
if stage 4 "score"; then
  enhkit score --est "$exp/teacher" --est "$exp/student" --ref "$data/test/clean" --mix "$data/test/noisy" \
    --metrics pesq_wb,si_snr,dnsmos --json "$exp/scores.json"
fi
