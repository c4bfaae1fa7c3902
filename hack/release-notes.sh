#!/usr/bin/env bash
# Prints a release's notes as Markdown: the subjects of the commits that the release before it lacks.
# They run up to the tag VERSION, or to HEAD while there is no such tag.
set -euo pipefail

if (($# != 1)) || [[ ! $1 =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]]; then
  echo "usage: hack/release-notes.sh vX.Y.Z" >&2
  exit 2
fi
version=$1
if [[ $(git rev-parse --is-shallow-repository) != false ]]; then
  echo "The notes need the whole history: run git fetch --unshallow --tags" >&2
  exit 1
fi
tip=$(git rev-parse --quiet --verify "refs/tags/$version^{commit}") || tip=HEAD
previous=$("$(dirname "${BASH_SOURCE[0]}")/last-release.sh" "$version")

range=$tip backported=
if [[ -n $previous ]]; then
  echo "## Changes since $previous"
  range=refs/tags/$previous..$tip
  # A backport to an older branch has been announced already. That of a merge stands for the commits it brought.
  backported=$(git log --format=%B "$tip..refs/tags/$previous" | sed -nE 's/^\(cherry picked from commit ([0-9a-f]+)\)$/\1/p' |
    while read -r origin; do
      if git cat-file -e "$origin" 2>/dev/null; then git rev-list "$origin^1..$origin"; fi
    done)
else
  echo "## Changes"
fi
echo

# A subject stays text: it makes no markup, and mentions nobody.
git log --no-merges --no-show-signature --reverse --format='%H %s' "$range" -- | while read -r commit subject; do
  [[ $backported == *"$commit"* ]] || printf '%s (%s)\n' "$subject" "${commit:0:12}"
done | sed -e 's/[][\\`*_<>~&$]/\\&/g' -e 's/@/@\&#8203;/g' -e 's/^[#+-]/\\&/' -e 's/^/- /'
