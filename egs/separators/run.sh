#!/usr/bin/env bash
# Train each small separator on one CPU core, JOBS at a time, and print the table of results.
set -euo pipefail
if [ $# -lt 3 ]; then
  echo "usage: [JOBS=N] $0 SPEECH VALID_SPEECH EXP [KEY=VALUE]..." >&2
  exit 2
fi
here=$(dirname "$0")
export OMP_NUM_THREADS=1

basename -s .yaml "$here"/conf/small/*.yaml | xargs -P "${JOBS:-1}" -I @NAME@ \
  enhkit train "$here/conf/small/@NAME@.yaml" -o "$3/@NAME@" \
  "data.train.speech='${1//\'/\'\'}'" "data.valid.speech='${2//\'/\'\'}'" trainer.device=cpu "${@:4}"
python "$here/table.py" "$3"
