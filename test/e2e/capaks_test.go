//go:build e2e

package e2e

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/yaml"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/test/sandbox"
)

func TestAPlanPredictsExactlyTheWritesThatTheControllerMakes(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "plan")
	m, base := c.manifests(), ""
	writes := func() []string { return writesAmong(slices.DeleteFunc(c.azureRequests(), lostRace)) }
	// step plans the manifests as they are now, carries that out, and expects the writes of the plan and no other.
	step := func(carryOut func()) {
		t.Helper()
		args := []string{"plan", "-f", "-", "-o", "json"}
		if base != "" {
			args = append(args, "--base", c.file(base))
		}
		next, before := m.String(), len(writes())
		var predicted []OmegaMatcher
		for _, write := range c.writesIn(c.capaks(2, next, args...)) {
			// A role assignment's name follows from its principal, which a cluster has only once it exists.
			if known, _, unknown := strings.Cut(write, "/roleAssignments/(known after apply)"); unknown {
				predicted = append(predicted, MatchRegexp(`^%s/roleAssignments/[0-9a-f-]{36}$`, regexp.QuoteMeta(known)))
			} else {
				predicted = append(predicted, Equal(write))
			}
		}
		carryOut()
		c.Eventually(func() []string { return writes()[before:] }).Should(ConsistOf(predicted))
		if base = next; len(m.objects) > 0 {
			c.Eventually(func() error {
				_, err := c.sandbox.Capaks(t.Context(), "plan", "-f", "-").Input(next).Output()
				return err
			}, patience, "1s").Should(Succeed(), "the plan is empty afterwards")
			c.awaitReady()
		}
		c.Expect(writes()[before:]).To(ConsistOf(predicted))
	}

	t.Log("A new cluster")
	m.patch(c.name, infrav1.AzureManagedControlPlaneKind, `spec:
  maintenanceWindows: [{name: aksManagedAutoUpgradeSchedule, schedule: {daily: {intervalDays: 1}}, startTime: "02:00", durationHours: 4}]`)
	m.patch(c.name+"-pool0", infrav1.AzureManagedMachinePoolKind, `spec: {nodeLabels: {team: web}}`)
	step(m.applyIdentityLast)

	t.Log("The example in the docs")
	m.patch(c.name, infrav1.AzureManagedControlPlaneKind, c.example("capaks.md", infrav1.AzureManagedControlPlaneKind))
	m.patch(c.name+"-pool1", infrav1.AzureManagedMachinePoolKind, c.example("capaks.md", infrav1.AzureManagedMachinePoolKind))
	shown := strings.NewReplacer(c.name+"/", "default/", c.name, "hello").Replace(c.capaks(2, m.String(), "plan", "-f", "-"))
	c.Expect(c.page("capaks.md")).To(ContainSubstring("```text\n" + shown + "```"))
	step(m.apply)

	t.Log("A label, a window and a pool are removed")
	m.patch(c.name, infrav1.AzureManagedControlPlaneKind, `spec: {maintenanceWindows: null}`)
	m.patch(c.name+"-pool0", infrav1.AzureManagedMachinePoolKind, `spec: {nodeLabels: null}`)
	m.take(c.name + "-pool1")
	step(func() {
		m.apply()
		c.remove(c.machinePool("pool1"))
	})

	t.Log("The cluster is deleted")
	m.objects = nil
	step(c.deleteToNothing)
}

func TestApplyingAnImportChangesOnlyOurTagsAndDeletingItLeavesTheCluster(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "import")
	for _, put := range [][2]string{
		{c.groupID(), `{"location": "westeurope"}`},
		{c.aksID(), `{"location": "westeurope", "tags": {"team": "web"}, "identity": {"type": "SystemAssigned"}, "properties": {
			"dnsPrefix": "made-by-hand", "kubernetesVersion": "1.34", "networkProfile": {"networkPlugin": "azure", "networkPluginMode": "overlay"},
			"oidcIssuerProfile": {"enabled": true}, "securityProfile": {"workloadIdentity": {"enabled": true}},
			"addonProfiles": {"azureKeyvaultSecretsProvider": {"enabled": true, "config": {"enableSecretRotation": "true"}}},
			"agentPoolProfiles": [
				{"name": "pool0", "mode": "System", "count": 1, "vmSize": "Standard_D2s_v3", "nodeTaints": ["CriticalAddonsOnly=true:NoSchedule"]},
				{"name": "pool1", "mode": "User", "count": 2, "vmSize": "Standard_D4s_v3", "enableAutoScaling": true, "minCount": 1, "maxCount": 5}]}}`},
	} {
		status, answer := c.sandbox.Azure.Do(http.MethodPut, put[0], json.RawMessage(put[1]))
		c.Expect(status).To(Equal(http.StatusCreated), "%v", answer)
	}
	c.Eventually(func(g Gomega) string { return *c.aks(g).Properties.ProvisioningState }).Should(Equal("Succeeded"))
	before, _ := c.sandbox.Azure.Resource(c.aksID())
	resources := c.azureResources()

	imported := c.capaks(0, "", "import", "--resource-group", c.name, "--name", c.name, "-n", c.name)
	c.capaks(0, imported, "plan", "-f", "-")
	c.createIdentity()
	c.apply(imported)
	c.awaitRunning(1, 2)
	c.Expect(c.capaks(0, imported, "plan", "-f", "-")).To(HaveSuffix("\nNo changes.\n"))

	after, _ := c.sandbox.Azure.Resource(c.aksID())
	c.Expect(after["tags"]).To(And(HaveKeyWithValue("team", "web"), HaveLen(4)), "an adopted cluster gets the claim, and not the tag that says we made it")
	after["tags"] = before["tags"]
	c.Expect(withoutETags(after)).To(Equal(withoutETags(before)))

	c.remove(c.cluster())
	c.Eventually(func(g Gomega) []clusterv1.Cluster { return list(g, c, &clusterv1.ClusterList{}).Items }).Should(BeEmpty())
	c.Expect(c.azureWrites()).To(Equal([]string{"PATCH " + c.aksID()}))
	c.Expect(c.azureResources()).To(Equal(resources))
}

func withoutETags(cluster drift.Document) drift.Document {
	drift.Delete(cluster, "eTag")
	for _, pool := range drift.Get(cluster, "properties", "agentPoolProfiles").([]any) {
		drift.Delete(pool.(drift.Document), "eTag")
	}
	return cluster
}

// capaks runs the command line with this input, expects an exit code, and returns the output.
func (c *testCluster) capaks(code int, input string, args ...string) string {
	c.t.Helper()
	return c.exitingWith(code, c.sandbox.Capaks(c.t.Context(), args...).Input(input))
}

// exitingWith runs a command that must end with this exit code.
func (c *testCluster) exitingWith(code int, cmd sandbox.Command) string {
	c.t.Helper()
	out, err := cmd.Output()
	c.Expect(cmd.ProcessState.ExitCode()).To(Equal(code), "%s%v", out, err)
	return out
}

// writesIn lists the requests that a plan in JSON predicts, as azureWrites does.
func (c *testCluster) writesIn(plan string) (writes []string) {
	c.t.Helper()
	type change struct{ Action, ID, With, By string }
	var p struct {
		Clusters []struct{ Changes, Ownership []change }
	}
	c.Expect(json.Unmarshal([]byte(plan), &p)).To(Succeed())
	for _, change := range slices.Concat(p.Clusters[0].Changes, p.Clusters[0].Ownership) {
		switch {
		case change.With != "":
		case change.Action == "replace":
			writes = append(writes, "PUT "+change.By, "DELETE "+change.ID)
		case change.Action == "delete":
			writes = append(writes, "DELETE "+change.ID)
		default:
			writes = append(writes, "PUT "+change.ID)
		}
	}
	c.Expect(writes).NotTo(BeEmpty())
	return writes
}

func (c *testCluster) createIdentity() {
	c.t.Helper()
	c.manifests().take(sandbox.IdentityName).apply()
}

func (c *testCluster) file(text string) string {
	c.t.Helper()
	path := filepath.Join(c.t.TempDir(), "manifests.yaml")
	c.Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
	return path
}

func (c *testCluster) page(name string) string {
	c.t.Helper()
	root, rootErr := sandbox.Root()
	text, err := os.ReadFile(filepath.Join(root, "docs", name))
	c.Expect(errors.Join(rootErr, err)).To(Succeed())
	return string(text)
}

// example returns, as JSON, the first fragment of a kind on a page of the docs.
func (c *testCluster) example(page, kind string) string {
	c.t.Helper()
	match := regexp.MustCompile("(?s)```yaml\n(kind: " + kind + "\n.*?)```").FindStringSubmatch(c.page(page))
	c.Expect(match).NotTo(BeNil())
	text, err := yaml.YAMLToJSON([]byte(match[1]))
	c.Expect(err).NotTo(HaveOccurred())
	return string(text)
}

// patch applies a merge patch, in YAML, to one of the objects.
func (m *manifests) patch(name, kind, patch string) {
	m.c.t.Helper()
	for i := range m.objects {
		if object := &m.objects[i]; object.GetName() == name && object.GetKind() == kind {
			before, beforeErr := object.MarshalJSON()
			change, changeErr := yaml.YAMLToJSON([]byte(patch))
			after, err := jsonpatch.MergePatch(before, change)
			m.c.Expect(errors.Join(beforeErr, changeErr, err, object.UnmarshalJSON(after))).To(Succeed())
			return
		}
	}
	m.c.t.Fatalf("the manifests hold no %s %s", kind, name)
}
