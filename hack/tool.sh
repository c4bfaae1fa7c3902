#!/usr/bin/env bash
# Prints the path of each named tool, building or fetching it first if need be.
# The name "sandbox" stands for every tool that the sandbox runs.
#
# Tools are cached per pinned version in the user's cache folder, so a second checkout builds nothing.
#   CAPAKS_CACHE            moves the cache
#   KUBERNETES_FROM=source  builds the Kubernetes binaries even where micromamba is on PATH
set -euo pipefail

readonly conda_kubernetes=1.34.3 conda_moto=5.1.22
modules=$(cd "$(dirname "${BASH_SOURCE[0]}")/tools" && pwd)
cache=${CAPAKS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/cluster-api-provider-aks}

# install DEST LABEL COMMAND... runs COMMAND with a scratch path and moves the result to DEST,
# so that an interrupted or concurrent run never leaves half a tool there.
install() {
  local dest=$1 label=$2 scratch ticker status=0 started=$SECONDS
  shift 2
  [[ -e $dest ]] && return
  mkdir -p "$(dirname "$dest")"
  if command -v flock >/dev/null; then
    exec 9>"$dest.lock"
    flock 9
    [[ -e $dest ]] && return
  fi
  scratch=$dest.$$
  echo "$label (once; kept in $cache)" >&2
  (while sleep 30 && kill -0 $$; do echo "  still working, $((SECONDS - started))s" >&3; done) 3>&2 >/dev/null 2>&1 9>&- &
  ticker=$!
  "$@" "$scratch" >&2 || status=$?
  pkill -P "$ticker" 2>/dev/null || kill "$ticker" 2>/dev/null || true
  if ((status == 0)) && [[ ! -e $dest ]]; then
    mv "$scratch" "$dest"
    echo "  done in $((SECONDS - started))s" >&2
  fi
  rm -rf "$scratch"
  return "$status"
}

go_build() {
  go build -C "$modules/$1" -ldflags "-s -w $3" -o "$4" "$2"
}

# pinned MODULE prints the cache folder for the versions that the module pins.
pinned() {
  echo "$cache/$1-$(cat "$modules/$1/go.mod" "$modules/$1/go.sum" | cksum | cut -d' ' -f1)"
}

# from_source NAME MODULE PACKAGE [LDFLAGS]
from_source() {
  local dest
  dest=$(pinned "$2")/$1
  install "$dest" "Building $1" go_build "$2" "$3" "${4:-}"
  echo "$dest"
}

# stamp PACKAGE MODULE DEPENDENCY prints the linker flags without which a binary reports v0.0.0.
stamp() {
  local version major minor
  version=$(awk -v name="$3" '$1 == name && $2 ~ /^v/ {print $2; exit}' "$modules/$2/go.mod")
  IFS=. read -r major minor _ <<<"${version#v}"
  echo "-X $1.gitVersion=$version -X $1.gitMajor=$major -X $1.gitMinor=$minor"
}

conda_create() {
  micromamba create --yes --quiet --override-channels --channel conda-forge \
    "kubernetes-server=$conda_kubernetes" "kubernetes-client=$conda_kubernetes" --prefix "$1"
}

kubernetes() {
  if [[ ${KUBERNETES_FROM:-} != source ]] && command -v micromamba >/dev/null; then
    install "$cache/conda-kubernetes-$conda_kubernetes" "Fetching Kubernetes $conda_kubernetes from conda-forge" conda_create
    echo "$cache/conda-kubernetes-$conda_kubernetes/bin/$1"
    return
  fi
  from_source "$1" kubernetes "k8s.io/kubernetes/cmd/$1" \
    "$(stamp k8s.io/component-base/version kubernetes k8s.io/kubernetes) $(stamp k8s.io/client-go/pkg/version kubernetes k8s.io/kubernetes)"
}

# conda_moto_create DEST makes DEST a link to the environment, because Python's scripts hold the path that they were installed to.
conda_moto_create() {
  local prefix=$cache/conda-moto-$conda_moto.env
  rm -rf "$prefix"
  micromamba create --yes --quiet --override-channels --channel conda-forge "moto=$conda_moto" --prefix "$prefix" &&
    ln -s "$prefix" "$1"
}

moto() {
  if [[ ! -e $cache/conda-moto-$conda_moto ]] && ! command -v micromamba >/dev/null; then
    echo "moto comes from conda-forge, which needs micromamba: install it from https://mamba.readthedocs.io" >&2
    return 1
  fi
  install "$cache/conda-moto-$conda_moto" "Fetching moto $conda_moto from conda-forge" conda_moto_create
  echo "$cache/conda-moto-$conda_moto/bin/moto_server"
}

# CoreDNS is built from a main of our own, so a change to that file needs a new binary too.
coredns() {
  local dest
  dest=$(pinned coredns)-$(cksum <"$modules/coredns/main.go" | cut -d' ' -f1)/coredns
  install "$dest" "Building coredns" go_build coredns . ""
  echo "$dest"
}

cluster_api() {
  from_source "$1" clusterapi "sigs.k8s.io/cluster-api/$2" "$(stamp sigs.k8s.io/cluster-api/version clusterapi sigs.k8s.io/cluster-api)"
}

# cluster_api_repository DEST lays out Cluster API's own providers as clusterctl's local repositories.
cluster_api_repository() {
  local kustomize source version label config components
  kustomize=$("${BASH_SOURCE[0]}" kustomize) || return
  go mod download -C "$modules/clusterapi" sigs.k8s.io/cluster-api || return
  read -r version source < <(go list -C "$modules/clusterapi" -m -f '{{.Version}} {{.Dir}}' sigs.k8s.io/cluster-api) || return
  while read -r label config components; do
    mkdir -p "$1/$label/$version" &&
      cp "$source/metadata.yaml" "$1/$label/$version" &&
      "$kustomize" build "$source/$config/config/default" >"$1/$label/$version/$components" || return
  done <<END
cluster-api core core-components.yaml
bootstrap-kubeadm bootstrap/kubeadm bootstrap-components.yaml
END
}

for name in "$@"; do
  case $name in
  sandbox)
    "${BASH_SOURCE[0]}" etcd kube-apiserver kube-controller-manager kubectl clusterctl \
      cluster-api-manager kubeadm-bootstrap-manager cluster-api-repository
    ;;
  cluster-api-repository)
    install "$(pinned clusterapi)/$name" "Rendering Cluster API's manifests" cluster_api_repository
    echo "$(pinned clusterapi)/$name"
    ;;
  kube-apiserver | kube-controller-manager | kube-proxy | kubectl) kubernetes "$name" ;;
  consul) from_source "$name" consul github.com/hashicorp/consul ;;
  coredns) coredns ;;
  moto) moto ;;
  etcd) from_source etcd etcd go.etcd.io/etcd/server/v3 ;;
  clusterctl) cluster_api clusterctl cmd/clusterctl ;;
  cluster-api-manager) cluster_api "$name" core ;;
  kubeadm-bootstrap-manager) cluster_api "$name" bootstrap/kubeadm ;;
  controller-gen) from_source "$name" codegen sigs.k8s.io/controller-tools/cmd/controller-gen ;;
  kustomize) from_source "$name" codegen sigs.k8s.io/kustomize/kustomize/v5 ;;
  mockgen) from_source "$name" mockgen go.uber.org/mock/mockgen ;;
  actionlint) from_source "$name" actionlint github.com/rhysd/actionlint/cmd/actionlint ;;
  gotestsum) from_source "$name" gotestsum gotest.tools/gotestsum ;;
  golangci-lint) from_source "$name" lint github.com/golangci/golangci-lint/v2/cmd/golangci-lint ;;
  *)
    echo "unknown tool '$name': the tools are listed at the end of hack/tool.sh" >&2
    exit 2
    ;;
  esac
done
