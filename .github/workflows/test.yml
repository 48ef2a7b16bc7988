name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: stable
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run

  # This job has the system's bash 3.2. A test that lacks a program skips here.
  macos:
    runs-on: macos-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: stable
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: brew install tmux fish direnv fzf htop starship
      - run: xargs npm install --no-audit --no-fund --prefix "$RUNNER_TEMP/npm" <.ci/npm-packages
      - run: TMUX_MCP_TEST_NPM="$RUNNER_TEMP/npm" go test -timeout 40m ./...
