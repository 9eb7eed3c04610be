#!/usr/bin/env bash
# Train the bundled studio model. A folder argument may be several folders with commas between them.
set -euo pipefail
if [ $# -lt 8 ]; then
  echo "usage: $0 SPEECH NOISE RIR ROOMS VALID_SPEECH VALID_NOISE VALID_RIR EXP [KEY=VALUE]..." >&2
  exit 2
fi
here=$(dirname "$0")
folders() { local text=${1//\'/\'\'}; echo "['${text//,/\',\'}']"; }

start=${8%/}-start
[ -d "$start" ] || python "$here/widen.py" "$start"
enhkit train "$here/conf/studio.yaml" -o "$8" "init='${start//\'/\'\'}'" \
  "data.train.speech=$(folders "$1")" "data.train.noise=$(folders "$2")" \
  "data.train.rir=$(folders "$3")" "data.train.rooms=$(folders "$4")" \
  "data.valid.speech=$(folders "$5")" "data.valid.noise=$(folders "$6")" "data.valid.rir=$(folders "$7")" "${@:9}"
