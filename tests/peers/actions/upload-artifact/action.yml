name: upload-artifact
description: Stands for actions/upload-artifact, with the library that it uses.
runs:
  using: node20
  main: main.cjs
