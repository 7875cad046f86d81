name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - uses: mamba-org/setup-micromamba@v3
      - run: make tools test
        env:
          PYTEST_ADDOPTS: --cov=allowminer --cov-report=term:skip-covered

  # Many tests need a POSIX shell or terminal, so Windows runs those that do not.
  windows:
    runs-on: windows-latest
    timeout-minutes: 30
    steps:
      - name: Keep line ends as they are committed
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: python -m pip install --editable ".[dev]"
      - run: >-
          python -m pytest -q -n auto
          tests/cli/test_windows.py tests/claude_code/transcripts tests/history
          tests/storage tests/stored
          tests/shell tests/redaction/test_masking.py

  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: make lint
