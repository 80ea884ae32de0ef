#!/usr/bin/env bash
# Runs the command. `fuzz` and `hunt` print findings that may be held back, so their output is dropped.
# shellcheck source=action/places.sh
source "$(dirname "$0")/places.sh"

read -rd '' -a arguments <<<"$ARGUMENTS" || true
case $COMMAND in
  poll) exec "$kinfuzz" poll "${arguments[@]}" ;;
  event)
    [[ $ARGUMENTS == *--verified* ]] || arguments+=(--plan "$public/plan.jsonl")
    exec "$kinfuzz" event "${arguments[@]}"
    ;;
  fuzz | hunt) exec "$kinfuzz" "$COMMAND" "${arguments[@]}" >/dev/null ;;
  verify)
    unset KINFUZZ_TOKEN KINFUZZ_APP_KEY
    exec "$kinfuzz" verify --json "${arguments[@]}" >"$public/verified.jsonl"
    ;;
  merge) ;;
  *) fail "command must be event, poll, fuzz, hunt, verify or merge" ;;
esac
