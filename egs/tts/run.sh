#!/usr/bin/env bash
# Train the bundled `tts` and `resynth` on an LJSpeech-style folder, then let Whisper listen. It resumes if run again.
# LARGE=1 takes the wider configs, for a GPU.
set -euo pipefail
if [ $# -lt 3 ]; then
  echo "usage: $0 VOICE TEST_SPEECH EXP [KEY=VALUE]..." >&2
  exit 2
fi
here=$(dirname "$0") voice=$1 test_speech=$2 exp=$3
shift 3
size=_cpu
if [ "${LARGE:-0}" = 1 ]; then size=; fi
quoted() { echo "'${1//\'/\'\'}'"; }

mkdir -p "$exp"
if [ ! -e "$exp/voice.ctm" ]; then
  python "$here/../ppg/align.py" "$voice" "$voice/metadata.csv" > "$exp/voice.ctm.partial"
  mv "$exp/voice.ctm.partial" "$exp/voice.ctm"
fi
enhkit train "$here/conf/tts$size.yaml" -o "$exp/tts" \
  "data.train.path=$(quoted "$voice")" "data.train.alignments=$(quoted "$exp/voice.ctm")" "$@"
enhkit train "$here/conf/voice$size.yaml" -o "$exp/voice" "data.train.path=$(quoted "$voice")" "$@"
python "$here/compose.py" "$here/conf/resynth.yaml" -o "$exp/resynth" "model.heads.speech.init=$(quoted "$exp/voice")"
python "$here/evaluate.py" "$test_speech" --recordings --tts "$exp/tts" --resynth "$exp/resynth" \
  --keep "$exp/audio" | tee "$exp/word_error_rates.txt"
