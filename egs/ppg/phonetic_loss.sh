#!/usr/bin/env bash
# Fine-tune the bundled denoiser for the same time without and with a phonetic loss, and compare the two.
set -euo pipefail
if [ $# -lt 2 ]; then
  echo "usage: $0 CORPUS EXP [KEY=VALUE]...   (README.md gives the layout of CORPUS)" >&2
  exit 2
fi
here=$(dirname "$0") corpus=$1 exp=$2 overrides=("${@:3}")

tune() { # NAME [KEY=VALUE]...
  bash "$here/../denoise/run.sh" "$corpus"/{speech,noise,rir}/train "$corpus"/{speech,noise}/dev "$exp/$1" \
    init=denoise 'model={}' seed=1 data.batch_size=4 data.train.seconds=2 data.workers=0 data.valid.count=8 \
    optimizer.lr=5e-4 schedule.warmup_steps=20 \
    trainer.max_steps=null trainer.max_minutes=2 trainer.average=0.99 trainer.validate_every=100000 \
    trainer.precision=bf16 "${@:2}" ${overrides[@]+"${overrides[@]}"}
}

tune plain
tune phonetic model.heads.ppg.init=ppg model.heads.ppg.weight=2
python "$here/compare_denoisers.py" "$corpus"/{speech,noise}/dev "$exp"/{plain,phonetic}/model
