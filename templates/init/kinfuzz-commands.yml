# Obeys `/kinfuzz` comments. A pull request's code runs only in `build`, which can write nothing and has no secret.
name: kinfuzz commands

on:
  issue_comment:
    types: [created, edited]

permissions: {}

env:
  UV_TORCH_BACKEND: cpu # CUDA builds fill a hosted runner's disk. With a GPU, say `auto`

concurrency:
  group: kinfuzz-comment-${{ github.event.comment.id }}

jobs:
  # A stranger's comment must not cost more than this one request.
  author:
    name: Check the author
    if: contains(github.event.comment.body, '/kinfuzz') && !startsWith(github.event.comment.body, '<!-- kinfuzz')
    runs-on: ubuntu-latest
    permissions:
      contents: read # the author's permission
    outputs:
      may-write: ${{ steps.ask.outputs.may-write }}
    steps:
      - id: ask
        run: |
          answer=$(curl --silent --globoff --retry 3 --header "Authorization: Bearer $TOKEN" \
            "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/collaborators/$AUTHOR/permission")
          if grep -qE '"(permission|role_name)": ?"(admin|maintain|write)"' <<<"$answer"; then
            echo may-write=true >>"$GITHUB_OUTPUT"
          fi
        env:
          AUTHOR: ${{ github.event.comment.user.login }}
          TOKEN: ${{ github.token }}

  obey:
    name: Obey
    needs: author
    if: needs.author.outputs.may-write == 'true'
    runs-on: ubuntu-latest
    environment: { name: kinfuzz, deployment: false } # holds the secret
    permissions:
      contents: write # the state branch
      issues: write # findings and answers
      pull-requests: write # answers
    outputs:
      verify: ${{ steps.kinfuzz.outputs.verify }}
      base: ${{ steps.kinfuzz.outputs.base }}
      head: ${{ steps.kinfuzz.outputs.head }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: git submodule update --init .github/actions/kinfuzz
      - uses: ./.github/actions/kinfuzz
        id: kinfuzz
        with:
          artifact: kinfuzz-plan
          state-branch: kinfuzz-state
          state-key: ${{ secrets.KINFUZZ_STATE_KEY }}
          stop: ${{ vars.KINFUZZ_STOP }}

  build:
    name: Verify the pull request
    needs: obey
    if: ${{ !cancelled() && needs.obey.result != 'skipped' && needs.obey.outputs.verify != '' }}
    # Use a runner that is thrown away afterwards.
    runs-on: ubuntu-latest
    permissions:
      contents: read # the two commits
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: git submodule update --init .github/actions/kinfuzz
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          ref: ${{ needs.obey.outputs.base }}
          path: kinfuzz-base
          submodules: recursive
          persist-credentials: false
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          ref: ${{ needs.obey.outputs.head }}
          path: kinfuzz-head
          submodules: recursive
          persist-credentials: false
      # Put your own build here. For interpreters in place of wheels, pass --base-python and --python below.
      - name: Build both commits
        id: wheels
        run: |
          for side in base head; do
            python3 -m pip wheel --no-deps --wheel-dir "$RUNNER_TEMP/$side" "./kinfuzz-$side"
            echo "$side=$(echo "$RUNNER_TEMP/$side"/*.whl)" >>"$GITHUB_OUTPUT"
          done
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: kinfuzz-plan
          path: ${{ runner.temp }}/artifact
      - run: install -D "$RUNNER_TEMP/artifact/plan.jsonl" "$RUNNER_TEMP/plan/plan.jsonl"
      - uses: ./.github/actions/kinfuzz
        with:
          command: verify
          arguments: ${{ needs.obey.outputs.verify }} --base ${{ steps.wheels.outputs.base }} --on ${{ steps.wheels.outputs.head }}
          import: ${{ runner.temp }}/plan
          artifact: kinfuzz-verified
          cache: false
          token: ""

  answer:
    name: Answer
    needs: [obey, build]
    if: ${{ !cancelled() && needs.obey.result != 'skipped' && needs.obey.outputs.verify != '' }}
    runs-on: ubuntu-latest
    environment: { name: kinfuzz, deployment: false } # holds the secret
    permissions:
      checks: write # the check run
      contents: read # the configuration and the state
      issues: write # findings
      pull-requests: write # the answer
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: git submodule update --init .github/actions/kinfuzz
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        continue-on-error: true
        with:
          name: kinfuzz-verified
          path: ${{ runner.temp }}/verified
      - uses: ./.github/actions/kinfuzz
        with:
          arguments: --verified ${{ runner.temp }}/verified/verified.jsonl
          artifact: ""
          cache: false
          save-state: false
          state-branch: kinfuzz-state
          state-key: ${{ secrets.KINFUZZ_STATE_KEY }}
          stop: ${{ vars.KINFUZZ_STOP }}
