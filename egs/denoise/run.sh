#!/usr/bin/env bash
# Train the bundled denoiser. A folder argument may be several folders with commas between them.
set -euo pipefail
if [ $# -lt 6 ]; then
  echo "usage: $0 SPEECH NOISE RIR VALID_SPEECH VALID_NOISE EXP [KEY=VALUE]..." >&2
  exit 2
fi
folders() { local text=${1//\'/\'\'}; echo "['${text//,/\',\'}']"; }

enhkit train "$(dirname "$0")/conf/denoise.yaml" -o "$6" \
  "data.train.speech=$(folders "$1")" "data.train.noise=$(folders "$2")" "data.train.rir=$(folders "$3")" \
  "data.valid.speech=$(folders "$4")" "data.valid.noise=$(folders "$5")" "${@:7}"
