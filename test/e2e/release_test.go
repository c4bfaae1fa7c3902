//go:build e2e

package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
	"github.com/capaks/cluster-api-provider-aks/test/sandbox"
)

// hack/test-release.sh runs these two in this order, on a sandbox that has installed the older release.

func TestReleaseInstallsFromItsFilesAlone(t *testing.T) {
	needReleases(t)
	c := newCluster(t, "release")
	run := func(name string, args ...string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), name, args...)
		cmd.Dir = older.dist
		out, err := cmd.CombinedOutput()
		c.Expect(err).NotTo(HaveOccurred(), "%s", out)
		return strings.TrimSpace(string(out))
	}
	run("sha256sum", "--check", "--strict", "checksums.txt")
	c.Expect(run(older.manager, "--version")).To(HaveSuffix(" " + older.version))
	c.Expect(run("./capaks-linux-"+runtime.GOARCH, "--version")).To(HaveSuffix(" " + older.version))

	t.Log("The add-on's manifests name its image, whose program runs")
	addon := filepath.Join(t.TempDir(), "addon")
	image, err := extractEntrypoint(filepath.Join(older.dist, "cluster-api-provider-aks-multicluster.oci.tar"), addon)
	c.Expect(err).NotTo(HaveOccurred())
	c.Expect(run(addon, "--version")).To(HaveSuffix("multicluster " + older.version))
	c.Expect(os.ReadFile(filepath.Join(older.dist, "addon-aks-multicluster", older.version, "addon-components.yaml"))).
		To(ContainSubstring("image: %s\n", image))

	t.Log("Every flavor is accepted")
	flavors, err := filepath.Glob(filepath.Join(shared.Repository(), older.version, "cluster-template-*.yaml"))
	c.Expect(flavors, err).NotTo(BeEmpty())
	for _, path := range flavors {
		flavor := strings.TrimSuffix(strings.TrimPrefix(filepath.Base(path), "cluster-template-"), ".yaml")
		c.apply(c.generate("--flavor", flavor), "--dry-run=server")
	}

	class := newCluster(t, "releaseclass")
	class.apply(class.generate("--flavor", "topology"))
	c.apply(c.generate())
	c.awaitRunning(2, 2)
	class.awaitRunning(2, 2)
	c.Expect(strings.Fields(c.workloadKubectl("get", "nodes", "--output=name"))).To(HaveLen(4))
	c.expectRunning(older, c.azureRequests())
	c.expectPoliciesServed()
	deleteAll(c, class)
}

func TestReleaseUpgradeWritesNothingAndLosesNothing(t *testing.T) {
	needReleases(t)
	c := newCluster(t, "upgrade")
	manifests := c.manifests()
	for field, value := range map[string]any{
		"subscriptionID":    "", // The one given to clusterctl init.
		"additionalTags":    map[string]any{"team": "blue", "stage": "test"},
		"sku":               map[string]any{"tier": "Standard"},
		"addonProfiles":     []any{map[string]any{"name": "azurepolicy", "enabled": true}},
		"autoscalerProfile": map[string]any{"scanInterval": "20s"},
	} {
		manifests.set(infrav1.AzureManagedControlPlaneKind, value, "spec", field)
	}
	manifests.set(infrav1.AzureManagedMachinePoolKind, map[string]any{"team": "blue"}, "spec", "nodeLabels")
	manifests.set(infrav1.AzureManagedMachinePoolKind, int64(50), "spec", "maxPods")
	manifests.apply()
	c.awaitRunning(2, 2)
	forceReconciles(2, c)
	writes, fields := c.azureWrites(), c.storedFields()
	c.Expect(fields).To(HaveKeyWithValue("AzureManagedControlPlane/"+c.name+".spec.additionalTags.team", "blue"))

	c.output(shared.Clusterctl(t.Context(), "upgrade", "apply", "--infrastructure", "aks:"+newer.version).With(c.upgradeVariables()))
	c.Expect(shared.Provider.AwaitReady(t.Context())).To(Succeed())
	// The new manager may have read the cluster before clusterctl has ended, and lists then spare it a second read.
	sinceUpgrade := func() []azuresim.Request {
		requests := c.azureRequests()
		for len(requests) > 0 && !strings.Contains(requests[0].Header.Get("User-Agent"), newer.userAgent()) {
			requests = requests[1:]
		}
		return requests
	}
	c.Eventually(sinceUpgrade).Should(ContainElement(HaveField("URL", HavePrefix(c.aksID()+"?"))), "the new manager reads the cluster")
	forceReconciles(5, c)
	c.awaitRunning(2, 2)

	c.expectRunning(newer, sinceUpgrade())
	c.Expect(c.azureWrites()).To(Equal(writes))
	after := c.storedFields()
	var lost []string
	for path, value := range fields {
		if now, kept := after[path]; !kept || now != value && !mayChange.MatchString(path) {
			lost = append(lost, fmt.Sprintf("%s was %q, and is %q", path, value, now))
		}
	}
	c.Expect(lost).To(BeEmpty())
	c.expectPoliciesServed()

	t.Log("The new manager knows which tag the old one had declared, and can scale and delete")
	c.patch(c.controlPlane(), `{"spec":{"additionalTags":{"stage":null}}}`)
	c.patch(c.machinePool("pool1"), `{"spec":{"replicas":3}}`)
	c.awaitRunning(2, 3)
	c.Expect(c.aks(c).Tags).To(And(HaveKeyWithValue("team", ptr.To("blue")), Not(HaveKey("stage"))))

	t.Log("A setting sends the whole cluster, which keeps what the old manager gave it")
	c.patch(c.controlPlane(), `{"spec":{"autoscalerProfile":{"scanInterval":"30s"}}}`)
	c.awaitReady()
	aks := c.aks(c)
	c.Expect(aks.Properties.AutoScalerProfile.ScanInterval).To(HaveValue(Equal("30s")))
	c.Expect(aks.SKU.Tier).To(HaveValue(BeEquivalentTo("Standard")))
	c.Expect(aks.Properties.AddonProfiles).To(HaveKeyWithValue("azurepolicy", HaveField("Enabled", HaveValue(BeTrue()))))
	c.deleteToNothing()
}

// expectRunning checks that the provider's process is this release's, and says so in its log and to Azure.
func (c *testCluster) expectRunning(r release, requests []azuresim.Request) {
	c.t.Helper()
	replicas := c.sandbox.Provider.Replicas()
	c.Expect(replicas).To(HaveLen(1))
	manager, err := filepath.EvalSymlinks(r.manager)
	c.Expect(err).NotTo(HaveOccurred())
	c.Expect(os.Readlink(fmt.Sprintf("/proc/%d/exe", replicas[0].PID()))).To(Equal(manager))
	c.Expect(c.sandbox.Provider.Log()).To(ContainSubstring("version=%q", r.version))
	c.Expect(requests).To(HaveEach(HaveField("Header", HaveKeyWithValue("User-Agent", ConsistOf(ContainSubstring(r.userAgent()))))))
}

// userAgent is the part of the header that names the release.
func (r release) userAgent() string { return "cluster-api-provider-aks/" + r.version + " " }

// upgradeVariables leave out the default subscription, as an operator who upgrades months later would.
// Only an early commit, whose manager does not keep it, needs it named again.
func (c *testCluster) upgradeVariables() sandbox.Variables {
	c.t.Helper()
	err := c.sandbox.Client.Get(c.t.Context(), client.ObjectKey{Namespace: "capz-system", Name: "capaks-default-subscription"}, &corev1.ConfigMap{})
	if *fromCommit && apierrors.IsNotFound(err) {
		return sandbox.Variables{"AZURE_SUBSCRIPTION_ID_B64": base64.StdEncoding.EncodeToString([]byte(sandbox.SubscriptionID))}
	}
	return nil
}

// mayChange matches the fields that must outlast an upgrade, but whose values a newer release may put differently.
var mayChange = regexp.MustCompile(`\.status\.conditions\.|/last-applied$|\.example\.com/poke$`)

// storedFields maps the path of every value in the cluster's objects to that value. Of Cluster API's, the status is left out.
func (c *testCluster) storedFields() map[string]string {
	c.t.Helper()
	var objects unstructured.UnstructuredList
	c.Expect(objects.UnmarshalJSON([]byte(c.kubectl("get", "--output=json",
		"clusters,machinepools,amcp,amc,ammp,azureclusteridentities,secrets,configmaps")))).To(Succeed())
	fields := map[string]string{}
	for _, object := range objects.Items {
		object.SetResourceVersion("")
		object.SetGeneration(0)
		if object.GroupVersionKind().Group != infrav1.GroupVersion.Group {
			delete(object.Object, "status")
		}
		flatten(object.GetKind()+"/"+object.GetName(), object.Object, fields)
	}
	return fields
}

func flatten(path string, value any, into map[string]string) {
	switch value := value.(type) {
	case map[string]any:
		for key, item := range value {
			flatten(path+"."+key, item, into)
		}
	case []any:
		for i, item := range value {
			// A newer release may add a condition or a finalizer anywhere in its list.
			key := fmt.Sprint(i)
			if object, ok := item.(map[string]any); !ok {
				key = fmt.Sprint(item)
			} else if strings.HasSuffix(path, ".conditions") {
				key = fmt.Sprint(object["type"])
			}
			flatten(path+"."+key, item, into)
		}
	default:
		into[path] = fmt.Sprint(value)
	}
}
