package docs

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/drone/envsubst/v2"
	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	utilyaml "sigs.k8s.io/cluster-api/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/capaks/cluster-api-provider-aks/test/apiserver"
)

// operatorModule is fetched for its CRDs alone.
const operatorModule = "sigs.k8s.io/cluster-api-operator@v0.29.0"

// cluster is an API server that knows every kind in the manual.
type cluster struct {
	client.Client
	// bases maps a kind to the object that completes a fragment, as JSON.
	bases map[string][]byte
}

func startCluster(t *testing.T) *cluster {
	t.Helper()
	g := NewWithT(t)
	log.SetLogger(logr.Discard())
	server, err := apiserver.Start(apiserver.Options{Webhooks: true})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(server.Stop()).To(Succeed()) })

	paths := []string{
		filepath.Join(root, "exp/multicluster/config/default"),
		filepath.Join(moduleDir(t, "sigs.k8s.io/mcs-api"), "config/crd"),
		filepath.Join(moduleDir(t, "sigs.k8s.io/cluster-api"), "core/config/crd/bases/cluster.x-k8s.io_clusterclasses.yaml"),
		filepath.Join(moduleDir(t, operatorModule), "config/crd/bases/operator.cluster.x-k8s.io_infrastructureproviders.yaml"),
	}
	g.Expect(envtest.InstallCRDs(server.Config, envtest.CRDInstallOptions{Paths: paths, ErrorIfPathMissing: true, MaxTime: 3 * time.Minute})).
		Error().NotTo(HaveOccurred())
	return &cluster{server.Client, templateObjects(t)}
}

func moduleDir(t *testing.T, name string) string {
	t.Helper()
	g := NewWithT(t)
	out, err := exec.CommandContext(t.Context(), "go", "mod", "download", "-json", name).Output()
	g.Expect(err).NotTo(HaveOccurred(), "%s", out)
	var module struct{ Dir string }
	g.Expect(json.Unmarshal(out, &module)).To(Succeed())
	return module.Dir
}

// templateObjects returns the first object of each kind in the default template and the class.
func templateObjects(t *testing.T) map[string][]byte {
	t.Helper()
	g := NewWithT(t)
	variables := map[string]string{
		"CLUSTER_NAME": "hello", "NAMESPACE": "default", "CLUSTER_IDENTITY_NAME": "platform", "KUBERNETES_VERSION": "v1.34.2",
		"AZURE_LOCATION": "westeurope", "AZURE_NODE_MACHINE_TYPE": "Standard_D2s_v3",
		"AZURE_SUBSCRIPTION_ID": uuid, "AZURE_TENANT_ID": uuid, "AZURE_CLIENT_ID_USER_ASSIGNED_IDENTITY": uuid,
	}
	bases := map[string][]byte{}
	for _, file := range []string{"cluster-template.yaml", "cluster-template-clusterclass.yaml"} {
		template, err := os.ReadFile(filepath.Join(root, "templates", file))
		g.Expect(err).NotTo(HaveOccurred())
		text, err := envsubst.Eval(string(template), func(name string) string { return variables[name] })
		g.Expect(err).NotTo(HaveOccurred())
		objects, err := utilyaml.ToUnstructured([]byte(text))
		g.Expect(err).NotTo(HaveOccurred())
		for _, object := range objects {
			if bases[object.GetKind()] == nil {
				bases[object.GetKind()], err = object.MarshalJSON()
				g.Expect(err).NotTo(HaveOccurred())
			}
		}
	}
	return bases
}
