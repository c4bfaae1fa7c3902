#!/usr/bin/env bash
# Makes a branch that backports one commit to a release branch, and leaves you on it. It neither fetches nor pushes.
#   REMOTE  the remote that has the release branch (default: origin)
set -euo pipefail

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

resolve() { git rev-parse --quiet --verify --end-of-options "$1^{commit}"; }

if (($# != 2)) || [[ ! $2 =~ ^release-[0-9]+\.[0-9]+$ ]]; then
  echo "usage: hack/cherry-pick.sh COMMIT release-X.Y" >&2
  exit 2
fi
target=$2 remote=${REMOTE:-origin}
commit=$(resolve "$1") || fail "'$1' is not a commit of this repository: fetch it first."

for state in CHERRY_PICK_HEAD MERGE_HEAD REVERT_HEAD rebase-merge rebase-apply; do
  [[ ! -e $(git rev-parse --git-path "$state") ]] || fail "A cherry-pick, merge, revert or rebase is under way: finish or abort it first."
done
dirty=$(git status --porcelain --untracked-files=normal)
[[ -z $dirty ]] || fail "The working tree is dirty. Commit or stash these first:" "$dirty"

# Of the local branch and the remote's, the one that is ahead.
ours=$(resolve "refs/heads/$target") || true
theirs=$(resolve "refs/remotes/$remote/$target") || true
if [[ -z $ours$theirs ]]; then
  fail "There is no branch $target, here or on $remote: fetch it, or make it as docs/releasing.md says."
elif [[ -z $ours || -z $theirs ]]; then
  base=$ours$theirs
elif git merge-base --is-ancestor "$ours" "$theirs"; then
  base=$theirs
elif git merge-base --is-ancestor "$theirs" "$ours"; then
  base=$ours
else
  fail "$target and $remote/$target have diverged: bring them together first."
fi

short=${commit:0:12}
branch=cherry-pick-$short-to-$target
if git merge-base --is-ancestor "$commit" "$base" || [[ -n $(git rev-list -1 --fixed-strings --grep "(cherry picked from commit $commit)" "$base") ]]; then
  fail "$target already has $short."
fi
if resolve "refs/heads/$branch" >/dev/null; then
  fail "The branch $branch exists: carry on there, or delete it."
fi

pick=(git cherry-pick -x)
if resolve "$commit^2" >/dev/null; then
  pick+=(--mainline 1)
fi
back=(git switch --quiet --detach "$(git rev-parse HEAD)")
if previous=$(git symbolic-ref --quiet --short HEAD); then
  back=(git switch --quiet "$previous")
fi

git switch --quiet --no-track --create "$branch" "$base"
if output=$("${pick[@]}" "$commit" 2>&1); then
  echo "Made $branch. Next: git push $remote $branch, and open a pull request against $target."
  exit
fi

conflicts=$(git diff --name-only --diff-filter=U)
if [[ -n $conflicts ]]; then
  fail "$short conflicts with $target in:" "$conflicts" "" \
    "To go on, mend those files, git add them, and run: git cherry-pick --continue" \
    "To give up: git cherry-pick --abort && git switch - && git branch -D $branch"
fi
if resolve CHERRY_PICK_HEAD >/dev/null && git diff --quiet HEAD; then
  output="$target already has the changes of $short."
fi
# The tree was clean, so this loses nothing.
git reset --quiet --hard
"${back[@]}"
git branch --quiet -D "$branch"
fail "$output"
