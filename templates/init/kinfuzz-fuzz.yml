# A long campaign on one release, spread over a matrix and then merged.
name: kinfuzz fuzz

on:
  release:
    types: [published]
  workflow_dispatch:
    inputs:
      spec:
        description: The release, as pip names it
        default: torch

permissions: {}

env:
  UV_TORCH_BACKEND: cpu # CUDA builds fill a hosted runner's disk. With a GPU, say `auto`

concurrency:
  group: kinfuzz-fuzz

jobs:
  shard:
    name: Fuzz
    runs-on: ubuntu-latest
    environment: { name: kinfuzz, deployment: false } # holds the secret
    permissions:
      contents: read # the configuration and the state
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: git submodule update --init .github/actions/kinfuzz
      - uses: ./.github/actions/kinfuzz
        with:
          command: fuzz
          arguments: --on ${{ inputs.spec || 'torch' }} --time 1h --shard ${{ matrix.shard }}/${{ strategy.job-total }}
          artifact: shard-${{ matrix.shard }}
          save-state: false
          state-branch: kinfuzz-state
          state-key: ${{ secrets.KINFUZZ_STATE_KEY }}

  merge:
    name: Merge and publish
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    environment: { name: kinfuzz, deployment: false } # holds the secret
    permissions:
      contents: write # the state branch
      issues: write # findings
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: git submodule update --init .github/actions/kinfuzz
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          pattern: shard-*
          path: ${{ runner.temp }}/shards
      - uses: ./.github/actions/kinfuzz
        with:
          command: poll
          arguments: --queue-only
          import: ${{ runner.temp }}/shards
          state-branch: kinfuzz-state
          state-key: ${{ secrets.KINFUZZ_STATE_KEY }}
          stop: ${{ vars.KINFUZZ_STOP }}
