name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:  # A new push to a pull request stops the run for the previous one.
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-24.04  # This image has Chromium, Node.js and a C compiler.
    timeout-minutes: 45
    env:
      TORCH_INDEX_URL: https://download.pytorch.org/whl/cpu  # The runner has no GPU, and little disk.
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: |
            setup.cfg
            .ci/*
      - run: .ci/run
      - uses: actions/upload-artifact@v6
        with:
          name: docs
          path: site
