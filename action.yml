name: kinfuzz
description: Finds families of PyTorch and TensorFlow bugs, files them, and verifies fixes
branding:
  icon: git-branch
  color: red

inputs:
  command:
    description: event, poll, fuzz, hunt, verify, or merge, which only takes in `import`
    default: event
  arguments:
    description: More arguments, split at white space. No shell reads them
    default: ""
  config:
    description: The configuration file; by default kinfuzz.yaml, if there is one
    default: ""
  token:
    description: For GitHub's API and the state branch
    default: ${{ github.token }}
  app-key:
    description: The private key of the App in `github.app`
    default: ""
  stop:
    description: If true, nothing is posted
    default: ""
  state-branch:
    description: A branch of this repository that carries the state between runs
    default: ""
  state-folder:
    description: A private folder on a self-hosted runner that does the same
    default: ""
  state-key:
    description: Encrypts the state on the branch and in artifacts. A public repository needs it, or `state-folder`, to fuzz
    default: ""
  save-state:
    description: If false, the branch and the folder are only read
    default: "true"
  import:
    description: A folder of this Action's artifacts to merge in first, such as those of shards
    default: ""
  artifact:
    description: The name of the artifact with the report and the state; empty for none. `auto` gives each use a name of its own
    default: auto
  binary:
    description: A path to kinfuzz, or an https URL of it. By default it comes from PATH, or is built from this Action
    default: ""
  binary-sha256:
    description: The checksum that a downloaded binary must have
    default: ""
  cache:
    description: Whether to keep indexes in the Actions cache. Self-hosted runners keep them anyway
    default: "true"

outputs:
  findings:
    description: How many open findings the state holds, apart from those that are held back
    value: ${{ steps.save.outputs.findings }}
  held:
    description: How many open findings are held back
    value: ${{ steps.save.outputs.held }}
  artifact:
    description: The artifact's name
    value: ${{ steps.install.outputs.artifact }}
  folder:
    description: The folder with report.html, findings.sarif, its reproducers and junit.xml
    value: ${{ steps.install.outputs.folder }}
  writes:
    description: How many times the bot wrote to GitHub
    value: ${{ steps.run.outputs.writes }}
  jobs-waiting:
    description: How many jobs are left for the next run
    value: ${{ steps.run.outputs.jobs-waiting }}
  verify:
    description: The findings to verify on a pull request; empty if there are none
    value: ${{ steps.run.outputs.verify }}
  base:
    description: That pull request's base commit
    value: ${{ steps.run.outputs.base }}
  head:
    description: Its head commit as of the comment
    value: ${{ steps.run.outputs.head }}

runs:
  using: composite
  steps:
    - id: install
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/install.sh"'
      env:
        ARTIFACT: ${{ inputs.artifact }}
        BINARY: ${{ inputs.binary }}
        BINARY_SHA256: ${{ inputs.binary-sha256 }}

    # Only data. A pull request's build could write to this cache, so nothing from it runs outside the sandbox.
    - if: inputs.cache == 'true' && runner.environment == 'github-hosted'
      uses: actions/cache/restore@cdf6c1fa76f9f475f3d7449005a359c84ca0f306 # v5.0.3
      id: restore
      with:
        path: ~/.cache/kinfuzz/indexes
        key: kinfuzz-public-indexes-
        restore-keys: kinfuzz-public-indexes-

    - id: load
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/load.sh"'
      env:
        ARTIFACT: ${{ inputs.artifact }}
        IMPORT: ${{ inputs.import }}
        IS_PRIVATE: ${{ github.event.repository.private }}
        SAVE_STATE: ${{ inputs.save-state }}
        STATE_BRANCH: ${{ inputs.state-branch }}
        STATE_FOLDER: ${{ inputs.state-folder }}
        STATE_KEY: ${{ inputs.state-key }}
        TOKEN: ${{ inputs.token }}

    - id: run
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/run.sh"'
      env:
        ARGUMENTS: ${{ inputs.arguments }}
        COMMAND: ${{ inputs.command }}
        CONFIG: ${{ inputs.config }}
        KINFUZZ_APP_KEY: ${{ inputs.app-key }}
        KINFUZZ_STOP: ${{ inputs.stop }}
        KINFUZZ_TOKEN: ${{ inputs.token }}

    - id: save
      if: always() && steps.load.outcome == 'success'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/save.sh"'
      env:
        CONFIG: ${{ inputs.config }}
        IS_PRIVATE: ${{ github.event.repository.private }}
        SAVE_STATE: ${{ inputs.save-state }}
        STATE_BRANCH: ${{ inputs.state-branch }}
        STATE_FOLDER: ${{ inputs.state-folder }}
        STATE_KEY: ${{ inputs.state-key }}
        TOKEN: ${{ inputs.token }}

    - if: always() && inputs.artifact != '' && steps.load.outcome == 'success'
      uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
      with:
        name: ${{ steps.install.outputs.artifact }}
        path: ${{ steps.install.outputs.folder }}

    - if: >-
        always() && steps.restore.outcome == 'success' && steps.save.outputs.cache-key != '' &&
        steps.save.outputs.cache-key != steps.restore.outputs.cache-matched-key
      uses: actions/cache/save@cdf6c1fa76f9f475f3d7449005a359c84ca0f306 # v5.0.3
      with:
        path: ~/.cache/kinfuzz/indexes
        key: ${{ steps.save.outputs.cache-key }}
