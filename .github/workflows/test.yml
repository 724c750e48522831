# The systems that .ci/run can only emulate or compile for.
name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04-arm, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    env:
      CGO_ENABLED: "0" # as in a release
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Get ONNX's test suite
        run: |
          echo "TENON_CACHE=$RUNNER_TEMP/tenon" >>"$GITHUB_ENV"
          python -m pip install onnx==1.22.0
          TENON_CACHE=$RUNNER_TEMP/tenon PYTHON=python scripts/get-onnx-suite
      - run: go test -timeout 30m ./...
      - run: go test -C examples ./...
      - name: Run the installed command
        run: |
          go install ./cmd/tenon
          cd "$RUNNER_TEMP"
          tenon demo
