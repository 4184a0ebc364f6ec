# Written by `pullwright init --workflow`. Run that again after changing the rules. (4ea998fbc0a8)
# An event on a fork's pull request gets a token that cannot write. This workflow does nothing but end,
# which starts Pullwright from the default branch with a token that can.
name: Pullwright relay

on:
  pull_request:
    types:
      - opened
      - reopened
      - synchronize
      - closed
      - edited
      - labeled
      - unlabeled
      - ready_for_review
  pull_request_review:
    types:
      - submitted
      - dismissed

permissions: {}

jobs:
  relay:
    name: Pullwright relay
    # What follows is yours to change, and is kept when this file is written again.
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
      - run: "true"
