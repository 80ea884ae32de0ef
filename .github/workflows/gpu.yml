# Tries the CUDA paths on a self-hosted runner that has the label `gpu`.
name: GPU

on:
  workflow_dispatch:
    inputs:
      spec:
        description: A CUDA build of torch, as pip names it
        default: torch

permissions: {}

concurrency:
  group: gpu

jobs:
  recipe:
    name: Recipe
    runs-on: [self-hosted, linux, gpu] # zizmor: ignore[self-hosted-runner] only a maintainer can start it
    timeout-minutes: 45
    permissions:
      contents: read # the checkout
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: |
          cargo build --locked
          python3 -m venv "$RUNNER_TEMP/torch"
          "$RUNNER_TEMP/torch/bin/pip" install --quiet "$SPEC" numpy scipy expecttest pyyaml
          bench/gpu --bin target/debug/kinfuzz --python "$RUNNER_TEMP/torch/bin/python" --out "$RUNNER_TEMP/out"
        env:
          SPEC: ${{ inputs.spec }}
      - if: always()
        uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: gpu-logs
          path: ${{ runner.temp }}/out/*/log
