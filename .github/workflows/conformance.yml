# Claude Code's decisions change from release to release, so the model is checked every week.
name: Conformance

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  newest-client:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - uses: mamba-org/setup-micromamba@v3
      - run: sudo apt-get update -qq && sudo apt-get install -y -qq bubblewrap socat
      # The client runs in a private network namespace, which only root may create.
      - run: sudo env "PATH=$PATH" make conformance CLIENT_VERSION=latest
