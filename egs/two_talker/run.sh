#!/usr/bin/env bash
# Train a two-talker model in two stages and measure it. Running it again resumes.
set -euo pipefail
if [ $# -lt 4 ]; then
  echo "usage: $0 SPEECH NOISE VALID_SPEECH EXP [KEY=VALUE]..." >&2
  exit 2
fi
here=$(dirname "$0")
quoted() { echo "'${1//\'/\'\'}'"; }
settings=("data.train.speech=$(quoted "$1")" "data.valid.speech=$(quoted "$3")" "${@:5}")

enhkit train "$here/conf/short.yaml" -o "$4/short" "${settings[@]}"
enhkit train "$here/conf/long.yaml" -o "$4/long" \
  "init=$(quoted "$4/short/last")" "data.train.noise=$(quoted "$2")" "${settings[@]}"
python "$here/evaluate.py" "$4/long/model" "$3" --set engine=talkers
