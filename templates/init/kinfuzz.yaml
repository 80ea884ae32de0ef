# Every key is optional. docs/configuration.md of kinfuzz lists them all.

watch:
  - repository: pytorch/pytorch
    # The release that reports run on, as pip names it. Without a version it is the newest.
    on: torch
    # base: none                 # by default, reports also run on the release before it
    # preset: citadel            # only labelled, discussed and fixed bugs
    # releases: []               # fuzz no new release
    # api: ["*conv*", "*pool*"]  # only these APIs

publish:
  # Until this is set, every run only shows what it would post.
  # repository: OWNER/NAME
  labels: []
  least_severity: medium  # or critical, high, low
  hold_back: true         # possible memory-safety bugs wait for `/kinfuzz approve`
  daily:                  # the most writes of each kind in 24 hours
    issues: 5
    comments: 30
  stop: false             # the stop switch; so is the Actions variable KINFUZZ_STOP

commands:
  pull_request_workflow: true  # kinfuzz-commands.yml answers `/kinfuzz verify` on pull requests

fuzz:
  release_time: 20m
