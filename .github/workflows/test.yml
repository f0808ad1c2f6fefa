name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the version comes from git, and the upgrade tests install an earlier commit
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      # Root, for the namespaces and the user manager; git trusts only a checkout that its user owns.
      - run: sudo cp -r . /srv/ccs
      - run: sudo env CI=true "PATH=$PATH" /srv/ccs/.ci/run

  macos:
    runs-on: macos-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: .ci/run
