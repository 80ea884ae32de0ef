name: download-artifact
description: Stands for actions/download-artifact, with the library that it uses.
runs:
  using: node20
  main: main.cjs
