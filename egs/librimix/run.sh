#!/usr/bin/env bash
# Separation on Libri2Mix or Libri3Mix, with or without noise.
config=tcn operands=CORPUS options="khz mode mix train_set" khz=8 mode=min mix=mix_clean train_set=train-360
. "$(dirname "$0")/../stages.sh"

[[ $mix == mix_clean || $mix == mix_both ]] || fail "--mix is mix_clean, or mix_both for talkers in noise"
[ ! -d "$corpus/Libri2Mix" ] || corpus=$corpus/Libri2Mix
version=wav${khz}k/$mode
root=$corpus/$version
talkers=2 && [ ! -d "$root/test/s3" ] || talkers=3
exp+=_${talkers}_${khz}k_${mode}_${mix}_$train_set

if stage 1 "check the layout; the files are read where they are"; then
  require "$version"/{"$train_set",dev,test}/{"$mix",s1,s2}
fi
if stage 2 "train"; then
  train "model.rate=${khz}000" "model.num_sources=$talkers" "data.train.mixture=$mix" "data.valid.mixture=$mix" \
    "data.train.path=$(quoted "$root/$train_set")" "data.valid.path=$(quoted "$root/dev")"
fi
if stage 3 "separate"; then
  enhkit separate "$root/test/$mix" -o "$exp/test" --model "$exp/model" --overwrite
fi
if stage 4 "score"; then
  score test "$root/test" "$root/test/$mix"
fi
