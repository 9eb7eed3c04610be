#!/usr/bin/env bash
# Score a DeepXi model with each of the five gains.
set -euo pipefail
if [ $# -lt 3 ]; then
  echo "usage: $0 NOISY CLEAN OUT [MODEL]" >&2
  exit 2
fi
systems=()
for gain in ibm wf srwf mmse-stsa mmse-lsa; do
  enhkit deepxi "$1" -o "$3/$gain" --gain "$gain" --model "${4:-deepxi}" --overwrite >/dev/null
  systems+=(--est "$3/$gain")
done
enhkit score --ref "$2" --mix "$1" "${systems[@]}" --metrics pesq_wb,stoi,si_snr --json "$3/scores.json"
