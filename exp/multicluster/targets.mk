# The targets of the multi-cluster add-on. The Makefile at the top includes this file.

generate: generate-multicluster

.PHONY: generate-multicluster
generate-multicluster:
	"$$(hack/tool.sh controller-gen)" object paths=./exp/multicluster/api/...
	"$$(hack/tool.sh controller-gen)" crd rbac:roleName=capaks-multicluster \
		paths="./exp/multicluster;./exp/multicluster/api/...;./exp/multicluster/internal/hub" output:dir=exp/multicluster/config/default

.PHONY: bin/multicluster-lab
bin/multicluster-lab:
	@go build -buildvcs=false -o $@ ./exp/multicluster/test/cmd

.PHONY: bin/mcs-conformance
bin/mcs-conformance:
	@go test -C hack/tools/conformance -c -vet=off -o "$(CURDIR)/$@" .

.PHONY: demo-multicluster
demo-multicluster: bin/multicluster-lab ## Export a Service between two simulated clusters, flip its readiness and withdraw it
	@exec bin/multicluster-lab demo

.PHONY: mcs-conformance
mcs-conformance: bin/multicluster-lab bin/mcs-conformance ## Run the upstream Multi-Cluster Services specs that need no real pod
	@exec bin/multicluster-lab conformance

.PHONY: bench-multicluster
bench-multicluster: bin/multicluster-lab ## Measure the multi-cluster add-on with 3 members and 1,000 Services; BENCH_FLAGS=--help lists more
	@exec bin/multicluster-lab bench $(BENCH_FLAGS)

REGISTRY_TESTS := ^Test(Consul|CloudMap)

.PHONY: test-multicluster
test-multicluster: ## Test the multi-cluster add-on on real API servers, and move a ClusterSet between two sandboxes
	@hack/tool.sh sandbox >/dev/null
	@hack/test.sh $@ -tags e2e -count=1 -timeout 15m -skip '$(REGISTRY_TESTS)' $(TEST_FLAGS) \
		$$(go list -tags e2e ./exp/multicluster/... | grep -v /test/traffic)

# These tests mostly wait, so more of them run at once than there are cores.
.PHONY: test-registries
test-registries: ## Test the add-on against a real Consul and against moto, a simulator of AWS; fetching moto needs micromamba
	@hack/tool.sh moto etcd kube-apiserver consul >/dev/null
	@AWS_EC2_METADATA_DISABLED=true hack/test.sh $@ -tags e2e -count=1 -parallel 4 -timeout 15m -run '$(REGISTRY_TESTS)' $(TEST_FLAGS) \
		./exp/multicluster/internal/hub

.PHONY: test-traffic
test-traffic: ## Send real traffic between members in network namespaces; it needs root on Linux, and REQUIRE_TRAFFIC=1 forbids a skip
	@exec exp/multicluster/test/traffic/run.sh $(TEST_FLAGS)
