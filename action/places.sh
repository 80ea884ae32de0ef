# shellcheck shell=bash disable=SC2034
# Where the Action's steps keep things. Only `public` is ever uploaded.
set -euo pipefail

work="$RUNNER_TEMP/kinfuzz"
public="$work/public"
kinfuzz="$work/kinfuzz"
export KINFUZZ_STATE="$work/state"
if [[ -n ${CONFIG:-} ]]; then export KINFUZZ_CONFIG="$CONFIG"; fi

fail() {
  echo "error: $1" >&2
  exit 2
}
