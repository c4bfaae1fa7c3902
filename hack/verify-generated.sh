#!/usr/bin/env bash
# Fails if `make generate` changes a file. It compares contents, so uncommitted work does not matter.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

checksums() {
  find api azure/services/async config docs exp -type f -exec cksum {} + | sort -k3
}

before=$(checksums)
make generate
if ! changed=$(diff <(echo "$before") <(checksums)); then
  echo "These generated files were out of date. They are now current; commit them:" >&2
  awk '/^[<>]/ {print "  " $4}' <<<"$changed" | sort -u >&2
  exit 1
fi
