#!/usr/bin/env bash
# Align, split by speaker, train and evaluate. Running it again keeps the alignments and resumes the training.
set -euo pipefail
if [ $# -lt 2 ]; then
  echo "usage: $0 CORPUS EXP [KEY=VALUE]...   (README.md gives the layout of CORPUS)" >&2
  exit 2
fi
here=$(dirname "$0") corpus=$1 exp=$2 data=${2%/}.data
mkdir -p "$data"

align() { # NAME PART [OPTION]
  [ -e "$data/$1.ctm" ] && return
  python "$here/align.py" "$corpus/speech/$2" "$corpus/speech/$2/text" "${@:3}" >"$data/$1.partial"
  mv "$data/$1.partial" "$data/$1.ctm"
}
quoted() { echo "'${1//\'/\'\'}'"; }

align train train
align others train --others
align dev dev
cat "$data/train.ctm" "$data/others.ctm" >"$data/phones.ctm"
python "$here/split.py" "$data/phones.ctm" "$data"

paths=("data.train.mixing.noise=$(quoted "$corpus/noise/train")" "data.train.mixing.rir=$(quoted "$corpus/rir/train")")
for part in train valid; do
  paths+=("data.$part.audio=$(quoted "$corpus/speech/train")" "data.$part.labels=$(quoted "$data/phones.ctm")")
  paths+=("data.$part.ids=$(quoted "$data/$part.ids")")
done
enhkit train "$here/conf/ppg.yaml" -o "$exp" "${paths[@]}" "${@:3}"
python "$here/evaluate.py" "$exp/model" "$corpus/speech/dev" "$data/dev.ctm" --noise "$corpus/noise/dev" --snr 10
