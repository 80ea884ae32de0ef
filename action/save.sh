#!/usr/bin/env bash
# Saves the state, and writes the report, the step summary and the outputs.
# shellcheck source=action/state.sh
source "$(dirname "$0")/state.sh"

if [[ $SAVE_STATE == true && -n $STATE_FOLDER ]]; then
  mkdir -p "$STATE_FOLDER"
  (
    flock 9
    take_in "$STATE_FOLDER"
    umask 077
    "$kinfuzz" export "$STATE_FOLDER/state.jsonl"
  ) 9>"$STATE_FOLDER/lock"
fi
if [[ $SAVE_STATE == true && -n $STATE_BRANCH ]]; then push_branch; fi

put_in_public "$public"
"$kinfuzz" report --public --markdown --html "$public/report.html" --sarif "$public/findings.sarif" \
  --with-scripts --junit "$public/junit.xml" >>"$GITHUB_STEP_SUMMARY"
open=$(grep -cE '^  <testsuite name="[0-9a-fA-F]+" .* failures="[1-9]' "$public/junit.xml" || true)
held=$(sed -n 's/^ *<failure type="held" message=".*: \([0-9]*\)".*/\1/p' "$public/junit.xml")
printf 'findings=%s\nheld=%s\n' "$open" "${held:-0}" >>"$GITHUB_OUTPUT"

indexes="$HOME/.cache/kinfuzz/indexes"
if [[ -d $indexes ]]; then
  echo "cache-key=kinfuzz-public-indexes-$(find "$indexes" -type f -size +0 -printf '%P %s\n' | sort | sha256sum | cut -c-16)" >>"$GITHUB_OUTPUT"
fi
