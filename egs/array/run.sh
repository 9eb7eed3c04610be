#!/usr/bin/env bash
# Simulate rooms, train two beamformers and score every system. Running it again keeps the data and resumes.
set -euo pipefail
if [ $# -lt 2 ]; then
  echo "usage: $0 CORPUS EXP [KEY=VALUE]...   (CORPUS holds speech/{train,dev}/ and noise/{train,dev}/)" >&2
  exit 2
fi
here=$(dirname "$0") corpus=$1 exp=${2%/}
test=$exp/data/test out=$exp/out

simulate() { # NAME PART [OPTION]...
  [ -d "$exp/data/$1" ] && return
  python "$here/simulate.py" --speech "$corpus/speech/$2" --noise "$corpus/noise/$2" -o "$exp/data/$1.partial" "${@:3}"
  mv "$exp/data/$1.partial" "$exp/data/$1"
}
simulate train train --seed 0 --count "${TRAIN_COUNT:-800}" --rooms "${TRAIN_ROOMS:-40}" --seconds 2
simulate valid dev --seed 3 --count 6 --rooms 6 --seconds 4
simulate test dev --seed 4 --count "${TEST_COUNT:-24}" --rooms "${TEST_COUNT:-24}"

data="${exp//\'/\'\'}/data"
for name in masks signal; do
  enhkit train "$here/conf/$name.yaml" -o "$exp/$name" "data.train.path='$data/train'" "data.valid.path='$data/valid'" "${@:3}"
  enhkit enhance "$test/mix" -o "$out/learned-$name" --model "$exp/$name/model" --overwrite
done

enhkit enhance "$test/mix" --model denoise -o "$out/one-mic" --overwrite  # Each channel apart; the first is scored.
enhkit enhance "$test/mix" -o "$out/beamform" --beamform --overwrite
python "$here/oracle.py" "$here/conf/masks.yaml" "$test" model.separator.wpe=false -o "$out/oracle-mvdr"
python "$here/oracle.py" "$here/conf/masks.yaml" "$test" -o "$out/oracle-wpe-mvdr"

systems=()
for folder in "$out"/*; do systems+=(--est "$folder"); done
for reference in s1 dereverb1; do
  echo "Against $reference:"
  enhkit score --ref "$test/$reference" --mix "$test/mix" "${systems[@]}" --metrics stoi,si_snr --json "$exp/$reference.json"
done
