name: CI

on:
  push:
    branches: [main, "release-*"]
  pull_request:
  # For backports: a pull request that a workflow opens starts no other workflow.
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          cache-dependency-path: "**/go.sum"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/cluster-api-provider-aks
          key: tools-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('hack/tool.sh', 'hack/tools/*/go.*') }}
      - run: make verify
      - run: make test
      - run: make -j2 test-real-api-server test-takeover test-crash-sweep
      - run: make test-race
      - run: make test-release
      - run: make test-multicluster mcs-conformance
      - uses: mamba-org/setup-micromamba@v2
      - run: make test-registries
      - name: Send real traffic
        run: |
          sudo apt-get update
          sudo apt-get install -y iproute2 nftables iptables bind9-dnsutils socat netcat-openbsd
          sudo -E env "PATH=$PATH" REQUIRE_TRAFFIC=1 make test-traffic
          sudo chown -R "$USER" . ~/.cache ~/go
      - name: Upgrade from the last release
        run: |
          last=$(hack/last-release.sh)
          if [[ -n $last ]]; then make test-upgrade FROM="$last"; fi
