# Fuzzes the APIs that a pull request's change reaches, on its base and its head. Add the label `kinfuzz` to start it.
# It runs the pull request's code, so it can write nothing and has no secret.
name: kinfuzz change

on:
  pull_request:
    types: [labeled]

permissions: {}

env:
  UV_TORCH_BACKEND: cpu # CUDA builds fill a hosted runner's disk. With a GPU, say `auto`

concurrency:
  group: kinfuzz-change-${{ github.event.pull_request.number }}-${{ github.event.label.name }}
  cancel-in-progress: true

jobs:
  fuzz:
    name: Fuzz the change
    if: github.event.label.name == 'kinfuzz'
    # Use a runner that is thrown away afterwards.
    runs-on: ubuntu-latest
    permissions:
      contents: read # the two commits
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          persist-credentials: false
      - run: git submodule update --init .github/actions/kinfuzz
      # The pull request as it would be merged. Its first parent is the base.
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          path: kinfuzz-head
          fetch-depth: 2
          submodules: recursive
          persist-credentials: false
      # Put your own build here. For interpreters in place of wheels, pass --base-python and --python below.
      - name: Build both commits
        id: wheels
        working-directory: kinfuzz-head
        run: |
          git diff HEAD^ HEAD >"$RUNNER_TEMP/change.diff"
          for side in head base; do
            python3 -m pip wheel --no-deps --wheel-dir "$RUNNER_TEMP/$side" .
            echo "$side=$(echo "$RUNNER_TEMP/$side"/*.whl)" >>"$GITHUB_OUTPUT"
            if [[ $side == head ]]; then git checkout --recurse-submodules HEAD^; fi
          done
      - uses: ./.github/actions/kinfuzz
        with:
          command: fuzz
          arguments: >-
            --changed ${{ runner.temp }}/change.diff --time 10m --fail-on new
            --base ${{ steps.wheels.outputs.base }} --on ${{ steps.wheels.outputs.head }}
          cache: false
          token: ""
