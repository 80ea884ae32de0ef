name: download-artifact
description: Stands for actions/download-artifact, with act's artifact server.
inputs:
  name: { description: One artifact's name, default: "" }
  pattern: { description: "Or the start of several, with a star", default: "" }
  path: { description: Where to }
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        get() { curl --fail --silent --noproxy '*' "$ACTIONS_RUNTIME_URL$1"; }
        unpack() { mkdir -p "$2" && get "artifact/$GITHUB_RUN_ID/$1/all.tar" | tar -xC "$2"; }
        if [[ -n $NAME ]]; then unpack "$NAME" "$PLACE"; exit; fi
        for name in $(get "_apis/pipelines/workflows/$GITHUB_RUN_ID/artifacts" | grep -o "\"${PATTERN%\*}[^\"]*" | tr -d '"'); do
          unpack "$name" "$PLACE/$name"
        done
      env:
        NAME: ${{ inputs.name }}
        PATTERN: ${{ inputs.pattern }}
        PLACE: ${{ inputs.path }}
