#!/usr/bin/env bash
# Train conf/NAME.yaml, then print the saved model's validation loss. Running it again resumes.
set -euo pipefail
if [ $# -lt 3 ]; then
  echo "usage: $0 original|bundled CORPUS EXP [KEY=VALUE]...   (README.md gives the layout of CORPUS)" >&2
  exit 2
fi
config=$(dirname "$0")/conf/$1.yaml corpus=${2//\'/\'\'} exp=$3

paths=()
for kind in speech noise; do
  paths+=("data.train.$kind='$corpus/$kind/train'" "data.valid.$kind='$corpus/$kind/dev'")
done

enhkit train "$config" -o "$exp" "${paths[@]}" "${@:4}"
enhkit train "$config" --validate "$exp/model" "${paths[@]}" "${@:4}"
