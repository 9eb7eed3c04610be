#!/usr/bin/env bash
# Train a two-talker model in two stages and measure it. Running it again resumes.
set -euo pipefail
if [ $# -lt 5 ]; then
  echo "usage: $0 SPEECH NOISE RIR VALID_SPEECH EXP [KEY=VALUE]..." >&2
  exit 2
fi
here=$(dirname "$0")
quoted() { echo "'${1//\'/\'\'}'"; }
settings=("data.train.speech=$(quoted "$1")" "data.train.noise=$(quoted "$2")" "data.train.rir=$(quoted "$3")"
  "data.valid.speech=$(quoted "$4")" "${@:6}")

enhkit train "$here/conf/short.yaml" -o "$5/short" "${settings[@]}"
enhkit train "$here/conf/long.yaml" -o "$5/long" "init=$(quoted "$5/short/model")" "${settings[@]}"
python "$here/evaluate.py" "$5/long/model" "$4"
