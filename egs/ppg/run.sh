#!/usr/bin/env bash
# Align, split by speaker, train and evaluate. Running it again keeps the alignments and resumes the training.
set -euo pipefail
if [ $# -lt 2 ]; then
  echo "usage: $0 CORPUS EXP [KEY=VALUE]...   (README.md gives the layout of CORPUS)" >&2
  exit 2
fi
here=$(dirname "$0") corpus=$1 exp=$2 data=${2%/}.data
mkdir -p "$data"

for part in train dev; do
  [ -e "$data/$part.ctm" ] && continue
  python "$here/align.py" "$corpus/speech/$part" "$corpus/speech/$part/text" >"$data/$part.partial"
  mv "$data/$part.partial" "$data/$part.ctm"
done
python "$here/split.py" "$data/train.ctm" "$data"

quoted() { echo "'${1//\'/\'\'}'"; }
paths=("data.train.mixing.noise=$(quoted "$corpus/noise/train")" "data.train.mixing.rir=$(quoted "$corpus/rir/train")")
for part in train valid; do
  paths+=("data.$part.audio=$(quoted "$corpus/speech/train")" "data.$part.labels=$(quoted "$data/train.ctm")")
  paths+=("data.$part.ids=$(quoted "$data/$part.ids")")
done
enhkit train "$here/conf/ppg.yaml" -o "$exp" "${paths[@]}" "${@:3}"
python "$here/evaluate.py" "$exp/last" "$corpus/speech/dev" "$data/dev.ctm" --noise "$corpus/noise/dev" --snr 10
