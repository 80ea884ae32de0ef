#!/usr/bin/env bash
# Finds, downloads or builds kinfuzz.
# shellcheck source=action/places.sh
source "$(dirname "$0")/places.sh"

# The state stays, for a job that uses the Action more than once.
rm -rf "$public" "$kinfuzz"
mkdir -p "$public"
if [[ $BINARY == https://* ]]; then
  [[ -n $BINARY_SHA256 ]] || fail "a downloaded binary needs the input binary-sha256"
  curl --fail --silent --show-error --location --retry 3 --output "$kinfuzz" "$BINARY"
  sha256sum --check --quiet <<<"$BINARY_SHA256  $kinfuzz"
  chmod +x "$kinfuzz"
elif found=$(command -v "${BINARY:-kinfuzz}"); then
  ln -s "$(realpath "$found")" "$kinfuzz"
elif [[ -n $BINARY ]]; then
  fail "there is no program at $BINARY"
else
  # A self-hosted runner keeps this folder, and so builds once.
  target="${RUNNER_TOOL_CACHE:-$work}/kinfuzz-target"
  cargo build --locked --release --manifest-path "$GITHUB_ACTION_PATH/Cargo.toml" --target-dir "$target"
  cp "$target/release/kinfuzz" "$kinfuzz"
fi
"$kinfuzz" --version
echo "folder=$public" >>"$GITHUB_OUTPUT"
# The artifacts of one run need different names, and a matrix's jobs share theirs.
if [[ $ARTIFACT == auto ]]; then ARTIFACT="kinfuzz-$GITHUB_JOB-$(od -An -N4 -tx4 /dev/urandom | tr -d ' ')"; fi
echo "artifact=${ARTIFACT//$'\n'/}" >>"$GITHUB_OUTPUT"
