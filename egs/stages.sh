# Options and stages for the recipes whose run.sh sources this file. It sets these first:
#   config    the default config      operands  "CORPUS", or nothing      options  names of its own options
# and gets: here, work, data, exp, corpus, and the functions below.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
stage=1 stop_stage=4 work=$here/exp corpus="" overrides=()
options="stage stop_stage config work ${options:-}"

fail() { echo "error: $1" >&2; exit 2; }

usage() {
  echo "usage: $0 [--OPTION VALUE]... ${operands:+$operands }[KEY=VALUE]..."
  echo "Stages: 1 prepare, 2 train (resumes), 3 run on the test set, 4 score. KEY=VALUE goes to enhkit train."
  for name in $options; do echo "  --${name//_/-} ${!name}"; done
}

while [ $# -gt 0 ]; do
  case $1 in
    -h | --help) usage; exit 0 ;;
    --*=*) set -- "${1%%=*}" "${1#*=}" "${@:2}" ;;
    --*)
      name=${1#--} && name=${name//-/_}
      [[ " $options " == *" $name "* ]] || { usage >&2; fail "there is no option $1"; }
      [ $# -ge 2 ] || fail "$1 needs a value"
      printf -v "$name" %s "$2" && shift 2 ;;
    *)
      if [[ $1 == *=* && ! -d $1 ]]; then overrides+=("$1")
      elif [[ -n $operands && -z $corpus ]]; then corpus=$1
      else fail "$1 is not of the form KEY=VALUE"; fi
      shift ;;
  esac
done

[[ $stage$stop_stage =~ ^[1-4][1-4]$ ]] || fail "--stage and --stop-stage go from 1 to 4"
[ "$stage" -le "$stop_stage" ] || fail "--stage comes after --stop-stage"
command -v enhkit > /dev/null || fail "enhkit is not on the PATH: install it, or activate its environment"
if [ -n "$operands" ]; then
  [ -n "$corpus" ] || { usage >&2; fail "name the corpus folder"; }
  [ -d "$corpus" ] || fail "$corpus is not a folder"
  corpus=$(cd "$corpus" && pwd)
fi
[ -f "$config" ] || [ ! -f "$here/conf/$config.yaml" ] || config=$here/conf/$config.yaml
[ -f "$config" ] || fail "$config is neither a file nor one of: $(basename -s .yaml "$here"/conf/*.yaml | xargs)"
[[ $work == /* ]] || work=$PWD/$work
data=$work/data exp=$work/$(basename "$config" .yaml)

# True if stage $1 is to run; $2 says what it does.
stage() { [ "$stage" -le "$1" ] && [ "$1" -le "$stop_stage" ] && echo "== stage $1: $2" >&2; }

# A path as a YAML value.
quoted() { local quote="'"; echo "'${1//$quote/$quote$quote}'"; }

# Stop unless the corpus has all these folders.
require() {
  local folder missing=""
  for folder; do [ -d "$corpus/$folder" ] || missing+=" $folder"; done
  [ -z "$missing" ] || fail "$corpus lacks the folders:$missing. $here/README.md shows the layout"
}

train() { enhkit train "$config" -o "$exp" "$@" ${overrides[@]+"${overrides[@]}"}; }

# Score the estimates in $exp/$1 against the references $2, beside the mixtures $3.
score() { enhkit score --est "$exp/$1" --ref "$2" --mix "$3" --json "$exp/$1.json" --report "$exp/$1.html"; }
