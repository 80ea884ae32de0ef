# shellcheck shell=bash
# Moves the state to and from files and the state branch.
# shellcheck source=action/places.sh
source "$(dirname "${BASH_SOURCE[0]}")/places.sh"

crypt() {
  [[ -n $STATE_KEY ]] || fail "the state is encrypted; set the input state-key"
  mkdir -p "$work/gpg" && chmod 700 "$work/gpg"
  gpg --homedir "$work/gpg" --batch --quiet --no-autostart --no-symkey-cache --pinentry-mode loopback \
    --s2k-count 65011712 --passphrase-fd 3 "$@" 3<<<"$STATE_KEY"
}

# Merges every export in a folder, at any depth.
take_in() {
  local file
  while IFS= read -r -d '' file; do
    if [[ $file == *.gpg ]]; then
      crypt --decrypt <"$file" >"$work/opened.jsonl" || fail "state-key does not open $file"
      file="$work/opened.jsonl"
    fi
    "$kinfuzz" import "$file"
  done < <(find "$1" -type f \( -name state.jsonl -o -name state.jsonl.gpg -o -name plan.jsonl \) -print0)
}

# Writes the state into a folder that anyone who can read the repository may read.
put_in_public() {
  rm -f "$1/state.jsonl" "$1/state.jsonl.gpg"
  if [[ -n $STATE_KEY ]]; then
    "$kinfuzz" export --no-campaigns | crypt --symmetric --cipher-algo AES256 >"$1/state.jsonl.gpg"
  elif [[ $IS_PRIVATE == true ]]; then
    "$kinfuzz" export --no-campaigns "$1/state.jsonl"
  else
    "$kinfuzz" export --public "$1/state.jsonl"
  fi
}

# The token goes through the environment, since a sandboxed script can read command lines.
in_branch() {
  GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=http.extraHeader \
    GIT_CONFIG_VALUE_0="Authorization: Basic $(printf 'x-access-token:%s' "$TOKEN" | base64 -w0)" \
    git -C "$work/branch" -c user.name=kinfuzz -c user.email=kinfuzz@localhost "$@"
}

# Checks the branch out in a repository of its own, and sets `tip`, which is empty for a new branch.
fetch_branch() {
  remote="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
  rm -rf "$work/branch"
  git init --quiet --initial-branch=fetched "$work/branch"
  tip=$(in_branch ls-remote "$remote" "refs/heads/$STATE_BRANCH" | cut -f1)
  [[ -n $tip ]] || return 0
  in_branch fetch --quiet --depth 1 "$remote" "refs/heads/$STATE_BRANCH"
  tip=$(in_branch rev-parse FETCH_HEAD)
  # Saving replaces the branch whole.
  if [[ -n $(in_branch ls-tree --name-only "$tip" | grep -vxE 'state\.jsonl(\.gpg)?' || true) ]]; then
    fail "branch $STATE_BRANCH holds other files than the state; name a branch of its own"
  fi
  in_branch checkout --quiet "$tip" -- .
}

push_branch() {
  for _ in 1 2 3 4 5; do
    fetch_branch
    # Another run may have saved meanwhile.
    if [[ $tip != "$(cat "$work/loaded")" ]]; then take_in "$work/branch"; fi
    put_in_public "$work/branch"
    in_branch add --all
    in_branch commit --quiet --message "State of kinfuzz"
    if in_branch push --quiet "--force-with-lease=$STATE_BRANCH:$tip" "$remote" "HEAD:refs/heads/$STATE_BRANCH"; then
      return
    fi
  done
  fail "cannot push $STATE_BRANCH; the job needs \`contents: write\`"
}
