name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+", "v[0-9]+.[0-9]+.[0-9]+-*"]

permissions: {}

env:
  TAG: ${{ github.ref_name }}

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Check that the tag is on its release branch
        run: |
          series=$(cut -d. -f1,2 <<<"${TAG#v}")
          if ! git merge-base --is-ancestor HEAD "origin/release-$series"; then
            echo "::error::$TAG is not on the branch release-$series"
            exit 1
          fi
      # With no cache, nothing that another run made can reach a release.
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          cache: false
      - name: Build
        env:
          DESTINATION: ${{ vars.REGISTRY }}
        run: |
          make release VERSION="$TAG" REGISTRY="${DESTINATION:?set the repository variable REGISTRY}"
          hack/release-notes.sh "$TAG" >dist/notes.md
      - run: make verify test test-real-api-server test-crash-sweep test-race test-takeover test-release test-multicluster mcs-conformance
      - name: Upgrade from the release before
        run: |
          previous=$(hack/last-release.sh "$TAG")
          if [[ -n $previous ]]; then make test-upgrade FROM="$previous"; fi
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
      - run: sha256sum --check --quiet checksums.txt
      - name: Push the images
        env:
          REGISTRY: ${{ vars.REGISTRY }}
          REGISTRY_USERNAME: ${{ secrets.REGISTRY_USERNAME }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          skopeo login --username "$REGISTRY_USERNAME" --password-stdin "${REGISTRY%%/*}" <<<"$REGISTRY_PASSWORD"
          for archive in *.oci.tar; do
            skopeo copy --all --preserve-digests "oci-archive:$archive" "docker://$REGISTRY/${archive%.oci.tar}:$TAG"
          done
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        # A release's files have no folders. The providers' metadata.yaml is one file, and the checksums follow the move.
        run: |
          mkdir assets
          while read -r _ file; do cp "$file" assets; done <checksums.txt
          sed 's|  .*/|  |' checksums.txt | sort -u -o assets/checksums.txt
          (cd assets && sha256sum --check --quiet checksums.txt)
          flags=(--draft --verify-tag --title "$TAG" --notes-file notes.md)
          if [[ $TAG == *-* ]]; then flags+=(--prerelease); fi
          gh release create "$TAG" "${flags[@]}" assets/*
