name: Cherry-pick

on:
  issue_comment:
    types: [created]

permissions: {}

# The comment is read from the event's file by a Go program. No step takes its text, or the pull request's, from an expression.
jobs:
  backport:
    if: >-
      github.event.issue.pull_request && startsWith(github.event.comment.body, '/cherry-pick') &&
      github.event.comment.user.type == 'User'
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      actions: write
      contents: write
      pull-requests: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
      NUMBER: ${{ github.event.issue.number }}
    steps:
      - name: Check that a maintainer asks
        id: maintainer
        env:
          LOGIN: ${{ github.event.comment.user.login }}
        run: |
          permission=$(gh api "repos/$GH_REPO/collaborators/$LOGIN/permission" --jq .permission)
          if [[ $permission != admin && $permission != write ]]; then
            echo "::error::Only someone with write access may ask for a backport"
            exit 1
          fi
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          cache-dependency-path: hack/release/go.sum
      - name: Read the request
        id: request
        run: go run -C hack/release . backport-request "$GITHUB_EVENT_PATH" >>"$GITHUB_OUTPUT"
      - name: Open the backport
        env:
          TARGET: ${{ steps.request.outputs.branch }}
        run: |
          merged=$(gh api "repos/$GH_REPO/pulls/$NUMBER" --jq 'select(.merged) | "\(.merge_commit_sha) \(.commits)"')
          read -r commit count <<<"$merged"
          if [[ -z $commit ]]; then
            echo "::error::The pull request is not merged yet"
            exit 1
          fi
          # After a rebase merge, that commit is only the last of several.
          if ((count > 1)) && ! git rev-parse --quiet --verify "$commit^2" && [[ $(git log -1 --format=%s "$commit") != *"(#$NUMBER)" ]]; then
            echo "::error::The pull request was merged as several commits: backport them by hand"
            exit 1
          fi
          git config user.name 'github-actions[bot]'
          git config user.email '41898282+github-actions[bot]@users.noreply.github.com'
          hack/cherry-pick.sh "$commit" "$TARGET"
          branch=$(git branch --show-current)
          git push origin "$branch"
          gh pr create --base "$TARGET" --head "$branch" --title "Backport #$NUMBER to $TARGET" --body "Cherry-picks $commit from #$NUMBER."
          gh workflow run ci.yaml --ref "$branch"
      - name: Report a failure
        if: failure() && steps.maintainer.outcome == 'success'
        run: gh pr comment "$NUMBER" --body "The backport failed. The reason is in $GITHUB_SERVER_URL/$GH_REPO/actions/runs/$GITHUB_RUN_ID"
