# Mines new reports, fuzzes each new release, and files what they show.
name: kinfuzz poll

on:
  schedule:
    - cron: "17 */6 * * *"
  workflow_dispatch:

permissions: {}

env:
  UV_TORCH_BACKEND: cpu # CUDA builds fill a hosted runner's disk. With a GPU, say `auto`

concurrency:
  group: kinfuzz-poll

jobs:
  poll:
    name: Poll
    # For a GPU, name your runner here and add `--device cuda` to the arguments.
    runs-on: ubuntu-latest
    environment: { name: kinfuzz, deployment: false } # holds the secret
    permissions:
      contents: write # the state branch
      issues: write # findings and answers
      pull-requests: write # answers
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: git submodule update --init .github/actions/kinfuzz
      - uses: ./.github/actions/kinfuzz
        with:
          command: poll
          arguments: --time 5h
          state-branch: kinfuzz-state
          state-key: ${{ secrets.KINFUZZ_STATE_KEY }}
          stop: ${{ vars.KINFUZZ_STOP }}
