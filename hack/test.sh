#!/usr/bin/env bash
# Runs go test with the given arguments, and prints only the failures and the totals.
#
# go test outlives a make that is killed, and so would the servers that its tests have started. So the tests run in a process
# group of their own, beside a watchdog that ends the group once this script or the make in MAKE_PID has gone.
# Each server in turn ends with the test that started it: see test/internal/process.
set -euo pipefail

gotestsum=$("$(dirname "${BASH_SOURCE[0]}")/tool.sh" gotestsum)

watchdog() {
  trap '' INT
  while kill -0 $$ && kill -0 "${MAKE_PID:-$PPID}"; do sleep 0.5; done
  # An interrupt comes first, so that go can remove its temporary files.
  kill -s INT 0
  sleep 2
  kill -s KILL 0
}

# Job control is what gives the job its own process group. Vetting is left to make verify.
set -m
(
  watchdog >/dev/null 2>&1 &
  exec "$gotestsum" --format none --hide-summary skipped -- -vet=off "$@"
) </dev/null &
job=$!
set +m

status=0
wait "$job" || status=$?
kill -s KILL -- "-$job" 2>/dev/null || true
exit "$status"
