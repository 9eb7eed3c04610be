#!/usr/bin/env bash
# Train each small separator on one CPU core, JOBS at a time, and print the table of results.
set -euo pipefail
if [ $# -lt 5 ]; then
  echo "usage: [JOBS=N] $0 SPEECH NOISE VALID_SPEECH VALID_NOISE EXP [KEY=VALUE]..." >&2
  exit 2
fi
here=$(dirname "$0")
quoted() { echo "'${1//\'/\'\'}'"; }
export OMP_NUM_THREADS=1

basename -s .yaml "$here"/conf/small/*.yaml | xargs -P "${JOBS:-1}" -I @NAME@ \
  enhkit train "$here/conf/small/@NAME@.yaml" -o "$5/@NAME@" \
  "data.train.speech=$(quoted "$1")" "data.train.noise=$(quoted "$2")" \
  "data.valid.speech=$(quoted "$3")" "data.valid.noise=$(quoted "$4")" trainer.device=cpu "${@:6}"
python "$here/table.py" "$5"
