#!/usr/bin/env bash
# Usage: hack/test.sh NAME ARGUMENT...
#
# Runs go test with the arguments, and prints only the failures and the totals. NAME tells apart runs that share a terminal.
#
# go test outlives a make that is killed, and so would the servers that its tests have started. So the tests run in a process
# group of their own, beside a watchdog that ends the group once this script or the make in MAKE_PID has gone.
# Each server in turn ends with the test that started it: see test/internal/process.
set -euo pipefail

name=$1
shift
gotestsum=$("$(dirname "${BASH_SOURCE[0]}")/tool.sh" gotestsum)

watchdog() {
  trap '' INT
  while kill -0 $$ && kill -0 "${MAKE_PID:-$PPID}"; do sleep 0.5; done
  # An interrupt comes first, so that go can remove its temporary files.
  kill -s INT 0
  sleep 2
  kill -s KILL 0
}

echo "$name: running"
# Job control is what gives the job its own process group. Vetting is left to make verify.
set -m
(
  watchdog >/dev/null 2>&1 &
  "$gotestsum" --format none --hide-summary skipped -- -vet=off "$@" | awk -v name="$name" 'NF { sub(/^DONE/, name ":"); print }'
) </dev/null &
job=$!
set +m

status=0
wait "$job" || status=$?
kill -s KILL -- "-$job" 2>/dev/null || true
exit "$status"
