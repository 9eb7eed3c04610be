#!/usr/bin/env bash
# Fine-tune the bundled denoiser against a discriminator, and score it beside its start.
config=metric_gan operands=CORPUS options=count count=40
. "$(dirname "$0")/../stages.sh"
require speech/train speech/dev noise/train noise/dev

if stage 1 "mix a test set from unseen speakers and noises" && [ ! -f "$data/test/mixtures.csv" ]; then
  enhkit mix --speech "$corpus/speech/dev" --noise "$corpus/noise/dev" --snr 0 15 --count "$count" --seed 1 -o "$data/test"
fi
if stage 2 "train"; then
  train "data.train.speech=$(quoted "$corpus/speech/train")" "data.train.noise=$(quoted "$corpus/noise/train")" \
    "data.valid.speech=$(quoted "$corpus/speech/dev")" "data.valid.noise=$(quoted "$corpus/noise/dev")"
fi
if stage 3 "enhance"; then
  enhkit enhance "$data/test/noisy" -o "$exp/before" --model denoise --overwrite
  enhkit enhance "$data/test/noisy" -o "$exp/after" --model "$exp/last" --overwrite
fi
if stage 4 "score"; then
  enhkit score --est "$exp/before" --est "$exp/after" --ref "$data/test/clean" --mix "$data/test/noisy" \
    --metrics pesq_wb,estoi,si_snr --json "$exp/scores.json"
fi
