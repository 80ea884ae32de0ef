#!/usr/bin/env bash
# Builds this run's state from the branch, the folder and other jobs' artifacts.
# shellcheck source=action/state.sh
source "$(dirname "$0")/state.sh"

"$kinfuzz" import /dev/null >/dev/null
if [[ -n $STATE_BRANCH ]]; then
  fetch_branch
  echo "$tip" >"$work/loaded"
  take_in "$work/branch"
fi
if [[ -d $STATE_FOLDER ]]; then take_in "$STATE_FOLDER"; fi
if [[ -d $IMPORT ]]; then take_in "$IMPORT"; fi

keeps_held() {
  [[ $SAVE_STATE == true && -n $STATE_FOLDER ]] && return
  [[ -n $STATE_KEY || $IS_PRIVATE == true ]] && [[ -n $ARTIFACT || ($SAVE_STATE == true && -n $STATE_BRANCH) ]]
}
if keeps_held; then rm -f "$work/drops-held"; else touch "$work/drops-held"; fi
