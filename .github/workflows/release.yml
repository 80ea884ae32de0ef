name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

concurrency:
  group: release-${{ github.ref }}

jobs:
  build:
    name: Build
    runs-on: ubuntu-latest
    permissions:
      contents: read # the checkout
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      # zig links against an old C library, so that the files run on older machines than the runner.
      - run: |
          python3 -m venv "$RUNNER_TEMP/tools"
          "$RUNNER_TEMP/tools/bin/pip" install --quiet cargo-zigbuild==0.24.1 maturin==1.17.2 ziglang==0.15.2
          echo "$RUNNER_TEMP/tools/bin" >>"$GITHUB_PATH"
      - run: |
          cargo zigbuild --locked --release --target x86_64-unknown-linux-gnu.2.28
          install -D target/x86_64-unknown-linux-gnu/release/kinfuzz dist/kinfuzz-x86_64-linux
          maturin build --locked --release --zig --compatibility manylinux_2_28 --out dist
          cargo package --locked --no-verify
          cp target/package/*.crate dist
          cd dist && sha256sum -- * | tee "$RUNNER_TEMP/SHA256SUMS" && mv "$RUNNER_TEMP/SHA256SUMS" .
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: dist
          path: dist

  publish:
    name: Publish
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write # the release
    steps:
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: dist
          path: dist
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
