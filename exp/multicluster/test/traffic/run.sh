#!/usr/bin/env bash
# Usage: exp/multicluster/test/traffic/run.sh [FLAG OF GO TEST]...
#
# This is `make test-traffic`, and runs from the top of the repository. It checks that this machine can hold the rig, builds what
# the rig runs, and runs the tests. All building comes first, because the rig has no way out to a network.
set -euo pipefail

skip() {
  if [[ ${REQUIRE_TRAFFIC:-} == 1 ]]; then
    echo "test-traffic: cannot run, and REQUIRE_TRAFFIC=1 forbids a skip: $1" >&2
    exit 1
  fi
  echo "test-traffic: SKIPPED: $1"
  exit 0
}

[[ $(uname -s) == Linux ]] || skip "it needs Linux's network namespaces. Run it as root in a Linux virtual machine."
((EUID == 0)) || skip "it needs root to make network namespaces. Run: sudo -E env \"PATH=\$PATH\" make test-traffic"

missing=
while read -r package programs; do
  for program in $programs; do
    if ! command -v "$program" >/dev/null; then
      missing+=" $package"
      break
    fi
  done
done <<END
util-linux unshare nsenter setpriv
mount mount
iproute2 ip
nftables nft
iptables iptables iptables-restore
bind9-dnsutils dig nslookup
socat socat
netcat-openbsd nc
END
[[ -z $missing ]] || skip "some programs are missing. On Debian or Ubuntu, run: apt-get install$missing"
[[ $(nc -h 2>&1) == *OpenBSD* ]] ||
  skip "the conformance suite needs OpenBSD's nc. On Debian or Ubuntu, run: apt-get install netcat-openbsd"

isolated() { unshare --net --mount --pid --fork --mount-proc sh -ec "$1" 2>&1; }
problem=$(isolated 'mount -t tmpfs tmpfs /run; ip netns add probe') ||
  skip "it cannot make namespaces ($problem). A container must be privileged."
problem=$(isolated 'ip link add name left type veth peer name right
  nft "add table ip probe; add chain ip probe out { type nat hook postrouting priority 100; }; add rule ip probe out masquerade"') ||
  skip "the kernel needs veth, nf_tables, conntrack and NAT ($problem)."

hack/tool.sh etcd kube-apiserver kube-controller-manager kube-proxy coredns >/dev/null
echo "test-traffic: building"
make bin/mcs-conformance
go build -buildvcs=false -o bin/multicluster ./exp/multicluster
go build -C exp/multicluster/test/traffic/execserver -buildvcs=false -o "$PWD/bin/execserver" .

# The output is verbose, because the tests log the times that they measure. They mostly wait, so more run at once than there are cores.
# setpriv ends go when make has gone, even if that was killed, and the tests in turn end with go.
exec setpriv --pdeathsig KILL \
  go test -C exp/multicluster/test/traffic -tags e2e -vet=off -v -count=1 -parallel 16 -timeout 15m "$@"
