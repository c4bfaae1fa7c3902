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
  # A filter in the Makefile that no longer matches any test is a failure. A person's own filter may match in only some runs.
  "$gotestsum" --format none --hide-summary skipped -- -vet=off "$@" | awk -v name="$name" -v filtered="${TEST_FLAGS:+1}" '
    /^DONE 0 tests/ && !filtered { none = 1 }
    NF { sub(/^DONE/, name ":"); print }
    END { exit none }'
) </dev/null &
job=$!
set +m

status=0
wait "$job" || status=$?
kill -s KILL -- "-$job" 2>/dev/null || true
exit "$status"
