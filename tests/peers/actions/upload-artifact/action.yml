name: upload-artifact
description: Stands for actions/upload-artifact, with act's artifact server.
inputs:
  name: { description: Its name }
  path: { description: A folder }
runs:
  using: composite
  steps:
    - shell: bash
      run: tar -cC "$PLACE" . | curl --fail --silent --noproxy '*' -T - "${ACTIONS_RUNTIME_URL}upload/$GITHUB_RUN_ID?itemPath=$NAME/all.tar"
      env:
        NAME: ${{ inputs.name }}
        PLACE: ${{ inputs.path }}
