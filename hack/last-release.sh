#!/usr/bin/env bash
# Prints the highest final release below VERSION, or nothing if there is none. It may lie on another release branch.
# With no argument, prints the highest that the working tree must be able to replace: none of a series that metadata.yaml lacks.
set -euo pipefail

if (($# > 1)) || [[ $# == 1 && ! $1 =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]]; then
  echo "usage: hack/last-release.sh [vX.Y.Z]" >&2
  exit 2
fi
if (($# == 1)); then
  bound=${1%%-*}
else
  bound=$(awk '/major:/ {major = $NF} /minor:/ {minor = $NF} END {print "v" major "." minor + 1 ".0"}' "$(git rev-parse --show-toplevel)/metadata.yaml")
fi

{ git tag --list && echo "$bound"; } | grep -E '^v[0-9]+\.[0-9]+\.[0-9]+$' | sort -uV |
  awk -v bound="$bound" '$0 == bound {printf "%s", last} {last = $0 "\n"}'
