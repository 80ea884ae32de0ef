name: checkout
description: Stands for actions/checkout. A commit of the emulator is a tag of the local repository.
inputs:
  ref: { description: A commit, default: "" }
  path: { description: Where to, default: . }
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        git clone --quiet "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "$PLACE"
        if [[ -n $REF ]]; then git -C "$PLACE" checkout --quiet "commit-$REF"; fi
      env:
        PLACE: ${{ inputs.path }}
        REF: ${{ inputs.ref }}
