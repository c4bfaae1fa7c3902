SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help
MAKEFLAGS += --no-print-directory

# A cache that checkouts share replays findings under the paths of another checkout.
GOLANGCI_LINT_CACHE ?= $(CURDIR)/.cache/golangci-lint
export GOLANGCI_LINT_CACHE

.PHONY: help
help: ## List the targets
	@awk -F':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-24s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

.PHONY: demo
demo: bin/sandbox bin/capaks ## Plan, create, scale and delete a cluster on a simulated Azure
	@exec bin/sandbox demo

.PHONY: sandbox
sandbox: bin/sandbox bin/capaks ## Start a local management cluster in the background; then: source .sandbox/env
	@exec bin/sandbox up $(SANDBOX_FLAGS)

.PHONY: sandbox-down
sandbox-down: ## Stop it
	@[[ -x bin/sandbox ]] || $(MAKE) bin/sandbox
	@bin/sandbox down

.PHONY: bin/sandbox
bin/sandbox:
	@echo "Building the sandbox (minutes the first time, then seconds)"
	@go build -buildvcs=false -o $@ ./test/sandbox/cmd

.PHONY: bin/capaks
bin/capaks:
	@go build -buildvcs=false -o $@ ./cmd/capaks

.PHONY: build
build: bin/capaks ## Build bin/manager and bin/capaks
	go build -buildvcs=false -o bin/manager .

.PHONY: generate
generate: ## Regenerate deep copies, CRDs, webhook and RBAC manifests, mocks, and the API reference
	"$$(hack/tool.sh controller-gen)" object crd webhook paths="./api/...;./internal/webhooks" output:crd:dir=config/crd/bases output:webhook:dir=config/webhook
	"$$(hack/tool.sh controller-gen)" rbac:roleName=capaks-manager-role paths="./controllers/...;./internal/..." output:rbac:dir=config/rbac
	"$$(hack/tool.sh mockgen)" -package=async_test -destination=azure/services/async/mocks_test.go ./azure/services/async RecordStore
	go run ./hack/apidocs

.PHONY: release
release: ## Write release VERSION to dist/, naming images in REGISTRY; PLATFORMS builds fewer; nothing is pushed
	@go run -C hack/release . build --source "$$PWD" --out "$$PWD/dist" \
		--version "$${VERSION:-}" --registry "$${REGISTRY:-localhost}" --platforms "$${PLATFORMS:-}"

# The end-to-end tests wait for much of their time, which the others fill. Collecting less garbage saves CPU too.
.PHONY: test
test: ## Run the provider's tests, end to end included
	@hack/tool.sh sandbox >/dev/null
	@GOGC=400 $(MAKE) -j2 test-e2e test-controllers test-unit

.PHONY: test-unit
test-unit: ## Run the tests of the packages that have no target of their own
	@hack/tool.sh etcd kube-apiserver >/dev/null
	go test -timeout 20m $$(go list ./... | grep -vE '/(controllers|exp/multicluster/internal/hub|cmd/capaks/internal/takeover)$$')
	go test -C hack/release -short ./...

# The packages left out do one thing at a time, as do most tests of the controllers.
.PHONY: test-race
test-race: ## Run the tests of concurrent code with the race detector, which on Linux needs a C compiler
	@hack/tool.sh etcd kube-apiserver >/dev/null
	go test -race -timeout 20m $$(go list ./... | grep -vE '/(controllers|cmd/capaks/internal/takeover|test/docs|test/replay)$$')
	go test -race -run 'DelaysNoOther|ShareTheNext|QueuedAhead' ./controllers

.PHONY: test-controllers
test-controllers: ## Run the controllers' tests, with the crash sweep and the property tests
	@hack/tool.sh etcd kube-apiserver >/dev/null
	go test -v -timeout 35m ./controllers | grep --line-buffered -vE '^ *(=== |--- PASS)'

# These tests mostly wait, so more of them run at once than there are cores. Unless RUN picks them, test-takeover has its own.
.PHONY: test-e2e
test-e2e: ## Run the end-to-end tests on a sandbox; RUN=regexp picks some
	@hack/tool.sh sandbox >/dev/null
	go test -tags e2e -count=1 -parallel 8 -timeout 20m -run "$${RUN:-}" $(if $(value RUN),,-skip '^TestTakeover') ./test/e2e/...

# Each of these needs a management cluster to itself.
.PHONY: test-takeover
test-takeover: ## Test capaks takeover, against a stand-in for CAPZ
	@hack/tool.sh sandbox >/dev/null
	go test -tags e2e -count=1 -timeout 20m ./cmd/capaks/internal/takeover
	go test -tags e2e -count=1 -timeout 20m -run '^TestTakeover' ./test/e2e

.PHONY: test-release
test-release: ## Build a release, install it on a sandbox from its files alone, and upgrade it
	go test -C hack/release ./...
	@hack/test-release.sh

.PHONY: test-upgrade
test-upgrade: ## Check that the working tree can replace the git ref FROM
	@hack/test-release.sh "$${FROM:-}"

.PHONY: test-azure
test-azure: ## Try the unrecorded request shapes and the lifecycle on a real subscription, which costs money (untried; see docs/sandbox.md)
	@go test -tags e2e -c -o bin/e2e.test ./test/e2e
	@exec bin/e2e.test -test.v -azure

.PHONY: replay
replay: ## Check the provider and the simulator against recorded Azure traffic
	go test -count=1 -v ./test/replay

.PHONY: bench
bench: ## Measure the manager with a fleet of CLUSTERS (100) on the sandbox; BENCH_FLAGS=--help lists more
	@go build -buildvcs=false -o bin/bench ./test/bench
	@exec bin/bench --clusters="$${CLUSTERS:-100}" $(BENCH_FLAGS)

.PHONY: verify
verify: ## Lint and vet the code and the workflows, and check that generated files and go.mod are current
	"$$(hack/tool.sh golangci-lint)" run --allow-serial-runners ./...
	go vet -tags e2e ./...
	hack/verify-generated.sh
	go mod tidy -diff
	lint=$$(hack/tool.sh golangci-lint) && cd hack/release && "$$lint" run --allow-serial-runners ./... && go vet ./... && go mod tidy -diff
	"$$(hack/tool.sh actionlint)" .github/workflows/*.yaml

-include exp/multicluster/targets.mk
