#!/usr/bin/env bash
# Two-talker separation on WSJ0-2mix.
config=tcn operands=CORPUS options="khz mode" khz=8 mode=min
. "$(dirname "$0")/../stages.sh"

[ ! -d "$corpus/2speakers" ] || corpus=$corpus/2speakers
version=wav${khz}k/$mode
exp+=_${khz}k_$mode

if stage 1 "check the layout; the files are read where they are"; then
  require "$version"/{tr,cv,tt}/{mix,s1,s2}
fi
if stage 2 "train"; then
  train "model.rate=${khz}000" \
    "data.train.path=$(quoted "$corpus/$version/tr")" "data.valid.path=$(quoted "$corpus/$version/cv")"
fi
if stage 3 "separate"; then
  enhkit separate "$corpus/$version/tt/mix" -o "$exp/test" --model "$exp/model" --overwrite
fi
if stage 4 "score"; then
  score test "$corpus/$version/tt" "$corpus/$version/tt/mix"
fi
