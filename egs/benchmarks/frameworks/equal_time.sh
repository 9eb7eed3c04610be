#!/usr/bin/env bash
# Train espnet.yaml in ESPnet and in enhkit side by side, on the same files and for the same CPU time, and score both.
# Usage: equal_time.sh TRAIN_SPEECH TEST_SPEECH WORK [SECONDS]
# The speech folders have a subfolder for each speaker. ESPNET_PYTHON names a Python in which ESPnet's trainer runs.
set -euo pipefail
here=$(dirname "$0")
train=${1:?the folder of training speech} test=${2:?the folder of test speech} work=${3:?a folder to work in}
seconds=${4:-120}
export OMP_NUM_THREADS=1
mkdir -p "$work"
work=$(realpath "$work")
run=$(mktemp -d "$work/run.XXXX")

# name, speech, count, seconds, seed
make_set() {
    [ -e "$work/$1/shape" ] && return
    enhkit mix --speech "$2" --talkers 2 --rate 16000 --count "$3" --seconds "$4" --seed "$5" -o "$work/$1"
    for pair in mix:wav s1:spk1 s2:spk2; do
        for path in "$work/$1/${pair%:*}"/*.wav; do
            name=${path##*/}
            echo "${name%.wav} $path"
        done > "$work/$1/${pair#*:}.scp"
    done
    awk -v samples=$(($4 * 16000)) '{print $1, samples}' "$work/$1/wav.scp" > "$work/$1/shape"
}
make_set train "$train" 2000 1 0
make_set valid "$train" 32 1 1
make_set test "$test" 100 4 2

data=()
for split in train valid; do
    data+=("--${split}_shape_file" "$work/$split/shape")
    for pair in wav:speech_mix spk1:speech_ref1 spk2:speech_ref2; do
        data+=("--${split}_data_path_and_name_and_type" "$work/$split/${pair%:*}.scp,${pair#*:},sound")
    done
done
enhkit import-espnet "$here/espnet.yaml" -o "$run/conf" --rate 16000

# ESPnet has no time limit, so both are killed, and each is left with the best model that it had saved.
limited() (ulimit -c 0 -t "$seconds" && exec "$@")
limited "${ESPNET_PYTHON:-python}" -m espnet2.bin.enh_train \
    --config "$here/espnet.yaml" --ngpu 0 --output_dir "$run/espnet" "${data[@]}" > "$run/espnet.log" 2>&1 &
limited enhkit train "$run/conf/config.yaml" -o "$run/enhkit" \
    data.train.path="$work/train" data.valid.path="$work/valid" trainer.device=cpu > "$run/enhkit.log" 2>&1 &
wait

enhkit import-espnet "$run/espnet/config.yaml" "$run/espnet/valid.loss.best.pth" -o "$run/espnet/model"
for toolkit in espnet enhkit; do
    enhkit separate "$work/test/mix" -o "$run/by-$toolkit" --model "$run/$toolkit/model"
done
enhkit score --ref "$work/test" --est "$run/by-espnet" --est "$run/by-enhkit" --metrics si_snr --json "$run/scores.json"
