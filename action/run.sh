#!/usr/bin/env bash
# Runs the command. `fuzz` and `hunt` print findings that may be held back, so their output is dropped.
# shellcheck source=action/places.sh
source "$(dirname "$0")/places.sh"

if [[ -e $work/drops-held ]]; then export KINFUZZ_DROPS_HELD=1; fi
read -rd '' -a words <<<"$ARGUMENTS" || true
case $COMMAND in
  poll) exec "$kinfuzz" poll "${words[@]}" ;;
  event)
    [[ $ARGUMENTS == *--verified* ]] || words+=(--plan "$public/plan.jsonl")
    exec "$kinfuzz" event "${words[@]}"
    ;;
  fuzz | hunt)
    # The line on a change holds only counts.
    "$kinfuzz" "$COMMAND" "${words[@]}" | sed -nE '/^(this change|no API is known) /p' | tee -a "${GITHUB_STEP_SUMMARY:-/dev/null}"
    ;;
  verify)
    unset KINFUZZ_TOKEN KINFUZZ_APP_KEY
    exec "$kinfuzz" verify --json "${words[@]}" >"$public/verified.jsonl"
    ;;
  merge) ;;
  *) fail "command must be event, poll, fuzz, hunt, verify or merge" ;;
esac
