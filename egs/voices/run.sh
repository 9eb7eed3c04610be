#!/usr/bin/env bash
# Build the corpus, train the voice embedding, store it in WORK/voices and measure it. Running it again resumes.
set -euo pipefail
if [ $# -lt 4 ]; then
  echo "usage: $0 DOWNLOADS LIBRISPEECH NOISE WORK [KEY=VALUE]..." >&2
  exit 2
fi
here=$(dirname "$0")
quoted() { echo "'${1//\'/\'\'}'"; }

if [ ! -d "$4/corpus/held-out" ]; then
  python "$here/../studio/build_corpus.py" "$here/sources.yaml" "$1" "$4/corpus"
fi
python "$here/hold_out.py" "$4/corpus/speech" "$4/corpus/held-out"
[ -f "$4/teacher.npz" ] || python "$here/teach.py" "$4/teacher.npz" "$4/corpus/speech" "$2"
enhkit train "$here/conf/voices.yaml" -o "$4/exp" "data.train.teacher=$(quoted "$4/teacher.npz")" \
  "data.train.speech=[$(quoted "$4/corpus/speech"), $(quoted "$2")]" "data.train.noise=$(quoted "$3")" "${@:5}"
python "$here/bundle.py" "$4/exp/last" "$4/voices"
python "$here/cohort.py" "$4/voices" "$4/corpus/speech" "$2"
python "$here/evaluate.py" "$4/corpus/held-out" --voices "$4/voices"
