#!/usr/bin/env bash
# Installs a release on a sandbox from its files alone, and upgrades it to a release of the working tree.
# With no argument the first release is of the working tree too. With one it is of that git ref, and the two are also compared.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

fail() {
  echo "$1" >&2
  exit "${2:-1}"
}

[[ $(go env GOHOSTOS) == linux ]] || fail "This test runs the binary out of the image, so it needs Linux." 2
commit='' work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# build SOURCE NAME PATCH [FLAG] builds that patch release of the source's latest series.
build() {
  local series
  series=$(awk '/major:/ {major = $NF} /minor:/ {minor = $NF} END {print major "." minor}' "$1/metadata.yaml")
  go run -C hack/release . build --source "$1" --out "$work/releases/$2" --version "v$series.$3" \
    --registry registry.example.com/team --platforms "linux/$(go env GOHOSTARCH)" "${@:4}"
}

# upgrade TEST... fails unless each of them ran and passed.
upgrade() {
  local name
  build "$PWD" newer 1 --provider-only || return
  hack/tool.sh sandbox >/dev/null || return
  go test -tags e2e -count=1 -v -timeout 20m -run "^($(IFS='|' && echo "$*"))\$" ./test/e2e \
    -args -releases "$work/releases" ${commit:+-from-commit} | tee "$work/log" || return
  for name in "$@"; do
    grep -q "^--- PASS: $name " "$work/log" || fail "$name did not run."
  done
}

if (($# == 0)); then
  build "$PWD" older 0
  upgrade TestReleaseInstallsFromItsFilesAlone TestReleaseUpgradeWritesNothingAndLosesNothing
  exit
fi

commit=$(git rev-parse --quiet --verify --end-of-options "$1^{commit}") ||
  fail "FROM is '$1', which is not a commit here: give a tag, branch or hash, as in make test-upgrade FROM=v0.1.0" 2
for file in main.go hack/manifests.sh; do
  git cat-file -e "$commit:$file" 2>/dev/null || fail "$1 has no $file, so there is nothing to upgrade from: give a later commit" 2
done
mkdir "$work/source"
git archive "$commit" | tar -x -C "$work/source"

# The upgrade runs whatever the comparison finds, so that one run shows everything.
failed=()
go run -C hack/release . compare "$work/source" "$PWD" || failed+=(comparison)
{ build "$work/source" older 0 --provider-only && upgrade TestReleaseUpgradeWritesNothingAndLosesNothing; } || failed+=(upgrade)
((${#failed[@]} == 0)) || fail "The working tree cannot replace $1. What failed, above: ${failed[*]}"
echo "The working tree can replace $1."
