name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      matrix:
        python: ["3.11", "3.12"] # the oldest that is supported, and the image's
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: requirements.lock
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: "17"
      - uses: actions/setup-go@v6
        with:
          go-version-file: tests/compat/franz/go.mod
          cache-dependency-path: tests/compat/franz/go.sum
      - uses: azure/setup-helm@v4
      - run: sudo apt-get update && sudo apt-get install -y --no-install-recommends etcd-client etcd-server kcat lua5.1 prometheus
      - run: make lint
      - run: make test
      - if: github.event_name == 'push' || github.event_name == 'pull_request'
        run: make compat ARGS="-m 'not long'"
      - if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
        run: make test-all compat

  kubernetes:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      E2E_ON: kind
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
          cache: pip
          cache-dependency-path: requirements.lock
      - uses: azure/setup-helm@v4
      - uses: helm/kind-action@v1
        with:
          install_only: true
      - name: Make room for five nodes' watches
        run: sudo sysctl fs.inotify.max_user_instances=512 fs.inotify.max_user_watches=524288
      - if: github.event_name == 'push' || github.event_name == 'pull_request'
        run: make e2e
      - if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
        run: make e2e-all
