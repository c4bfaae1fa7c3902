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

.PHONY: demo-fleet
demo-fleet: bin/sandbox bin/capaks ## Plan a ClusterClass edit, see it halt in the first wave of a fleet, and correct it
	@exec bin/sandbox demo-fleet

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

# hack/test.sh stops its tests when the outermost make has gone, even if that was killed.
ifndef MAKE_PID
export MAKE_PID := $(shell echo $$PPID)
endif

# This lists every package but those whose folders match a pattern. The packages below a folder that is left out stay in.
packages_except = $$(go list ./... | grep -vE '/cluster-api-provider-aks/($(1))$$')

# Collecting less garbage saves CPU time. The race detector needs the memory for itself.
test test-unit test-controllers test-real-api-server test-crash-sweep test-e2e: export GOGC := 400

# The end-to-end tests wait for much of their time, which the others fill.
.PHONY: test
test: ## Run the provider's tests, end to end included
	@hack/tool.sh sandbox gotestsum >/dev/null
	@$(MAKE) -j2 --keep-going test-e2e test-controllers test-unit

.PHONY: test-unit
test-unit: ## Run the tests of the packages that have no target of their own; PACKAGES=./azure/... picks some
	@hack/tool.sh etcd kube-apiserver >/dev/null
ifdef PACKAGES
	@hack/test.sh $@ -timeout 20m $(TEST_FLAGS) $(PACKAGES)
else
	@hack/test.sh $@ -timeout 20m $(TEST_FLAGS) $(call packages_except,controllers|exp/multicluster/internal/hub|cmd/capaks/internal/takeover)
	@cd hack/release && ../test.sh "$@ (hack/release)" -short $(TEST_FLAGS) ./...
endif

# The packages left out do one thing at a time, as do most tests of the controllers.
.PHONY: test-race
test-race: ## Run the tests of concurrent code with the race detector, which on Linux needs a C compiler
	@hack/tool.sh etcd kube-apiserver >/dev/null
	@hack/test.sh $@ -race -timeout 20m $(TEST_FLAGS) $(call packages_except,controllers|azure/services|internal/webhooks|cmd/capaks/internal/takeover|test/docs|test/replay)
	@hack/test.sh "$@ (controllers)" -race -run 'DelaysNoOther|QueuedAhead|AfterAChangeTo|UnfinishedObjectsFirst' $(TEST_FLAGS) ./controllers

# The property test of accidents is long and needs a real API server, so it is left to test-real-api-server.
.PHONY: test-controllers
test-controllers: ## Run the controllers' scenarios, nearly all on the in-memory Kubernetes API
	@hack/tool.sh etcd kube-apiserver >/dev/null
	@hack/test.sh $@ -timeout 20m -skip '^(TestCrashSweep|TestPropertyNoAccidentDestroysAnything)$$' $(TEST_FLAGS) ./controllers

.PHONY: test-real-api-server
test-real-api-server: ## Run the controllers' scenarios and all their property tests on kube-apiserver and etcd
	@hack/tool.sh etcd kube-apiserver >/dev/null
	@hack/test.sh $@ -timeout 35m -skip '^TestCrashSweep$$' $(TEST_FLAGS) ./controllers -real-api-server

.PHONY: test-crash-sweep
test-crash-sweep: ## Fail or restart the controllers at each call to Azure in a cluster's life
	@hack/test.sh $@ -timeout 20m -run '^TestCrashSweep$$' ./controllers $(TEST_FLAGS)

# These tests mostly wait, so more of them run at once than there are cores. Unless RUN picks them, test-takeover has its own.
.PHONY: test-e2e
test-e2e: ## Run the end-to-end tests on a sandbox; RUN=regexp picks some
	@hack/tool.sh sandbox >/dev/null
	@hack/test.sh $@ -tags e2e -count=1 -parallel 8 -timeout 20m -run "$${RUN:-}" $(if $(value RUN),,-skip '^TestTakeover') $(TEST_FLAGS) ./test/e2e/...

# Each of these needs a management cluster to itself.
.PHONY: test-takeover
test-takeover: ## Test capaks takeover, against a stand-in for CAPZ
	@hack/tool.sh sandbox >/dev/null
	@hack/test.sh $@ -tags e2e -count=1 -timeout 20m $(TEST_FLAGS) ./cmd/capaks/internal/takeover
	@hack/test.sh "$@ (end to end)" -tags e2e -count=1 -timeout 20m -run '^TestTakeover' $(TEST_FLAGS) ./test/e2e

.PHONY: test-release
test-release: ## Build a release, install it on a sandbox from its files alone, and upgrade it
	@cd hack/release && ../test.sh "$@ (hack/release)" $(TEST_FLAGS) ./...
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
	lint=$$(hack/tool.sh golangci-lint) && for module in hack/release exp/multicluster/test/traffic/execserver; do \
		(cd $$module && "$$lint" run --allow-serial-runners ./... && go vet ./... && go mod tidy -diff) || exit; \
	done
	"$$(hack/tool.sh actionlint)" .github/workflows/*.yaml

-include exp/multicluster/targets.mk
