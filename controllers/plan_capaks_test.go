package controllers

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

// buildCapaks returns the path of the command line's binary. Its packages are internal to it, so a test cannot import them.
func buildCapaks(t *testing.T) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "capaks")
	// Linking is quicker without the debug information.
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, "../cmd/capaks")
	out, err := build.CombinedOutput()
	NewWithT(t).Expect(err).NotTo(HaveOccurred(), "%s", out)
	return binary
}

// clusterPlan is the part of one cluster's plan, in its JSON form, that says what is written.
type clusterPlan struct {
	Changes, Ownership []plannedChange
}

type plannedChange struct{ Action, ID, With, By string }

// plan runs capaks plan against the world's Azure. base holds the manifests that are applied now.
func (w *world) plan(capaks string, base, next []byte) clusterPlan {
	w.t.Helper()
	folder := w.t.TempDir()
	file := func(name string, content []byte) string {
		path := filepath.Join(folder, name)
		w.Expect(os.WriteFile(path, content, 0o600)).To(Succeed())
		return path
	}
	cmd := exec.CommandContext(w.ctx, capaks, "plan", "-o", "json", "-f", file("next.yaml", next), "--base", file("base.yaml", base))
	// Nothing is inherited, and the credential chain is cut down to the simulator's principal, so that no other host is asked.
	cmd.Env = []string{
		"AZURE_TOKEN_CREDENTIALS=EnvironmentCredential",
		"AZURE_TENANT_ID=" + tenantID, "AZURE_CLIENT_ID=" + clientID, "AZURE_CLIENT_SECRET=" + clientSecret,
		"CAPAKS_AUTHORITY_HOST=" + w.azure.URL(), "CAPAKS_RESOURCE_MANAGER_ENDPOINT=" + w.azure.URL(),
		"CAPAKS_CA_FILE=" + file("ca.crt", w.azure.CAPEM()),
	}
	var messages bytes.Buffer
	cmd.Stderr = &messages
	out, err := cmd.Output()
	const exitChanges = 2
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != exitChanges {
		w.Expect(err).NotTo(HaveOccurred(), "%s%s", out, &messages)
	}
	var plan struct{ Clusters []clusterPlan }
	w.Expect(json.Unmarshal(out, &plan)).To(Succeed(), messages.String())
	w.Expect(plan.Clusters).To(HaveLen(1))
	return plan.Clusters[0]
}

// manifests returns the world's objects as a user would keep them in Git: with no status, no record, and none that is being deleted.
func (w *world) manifests() []byte {
	w.t.Helper()
	identity := get[infrav1.AzureClusterIdentity](w, identityName)
	identity.ObjectMeta = w.meta(identityName)
	objects := []client.Object{identity}
	if cluster := w.theCluster(); cluster != nil && cluster.DeletionTimestamp == nil {
		objects = append(objects, cluster, w.controlPlane(), get[infrav1.AzureManagedCluster](w, name))
		for _, machinePool := range list[clusterv1.MachinePool](w) {
			if machinePool.DeletionTimestamp == nil {
				objects = append(objects, machinePool, w.pool(machinePool.Name))
			}
		}
	}

	var all []byte
	for _, stored := range objects {
		manifest := manifestOf(stored)
		if adopt, ok := stored.GetAnnotations()[infrav1.AdoptAnnotation]; ok {
			manifest.SetAnnotations(map[string]string{infrav1.AdoptAnnotation: adopt})
		}
		kind, err := apiutil.GVKForObject(manifest, server.Scheme)
		w.Expect(err).NotTo(HaveOccurred())
		manifest.GetObjectKind().SetGroupVersionKind(kind)
		text, err := yaml.Marshal(manifest)
		w.Expect(err).NotTo(HaveOccurred())
		all = slices.Concat(all, []byte("---\n"), text)
	}
	return all
}

// runUntilAzureIsLeftAlone runs the controllers until they have written nothing to Azure for longer than any of their waits.
func (w *world) runUntilAzureIsLeftAlone() {
	w.t.Helper()
	for range 10 {
		writes := w.writes()
		w.runFor(resync / 2)
		if len(writes()) == 0 {
			return
		}
	}
	w.t.Fatalf("the controllers do not stop writing\n%s", w.describe())
}

// plannedWrites lists a plan's writes in its order, each as in "create agentPools/user".
func plannedWrites(plan clusterPlan) []string {
	// The provider's own tags take a write of their own only where the resource has no other change.
	tagsAlone := slices.DeleteFunc(plan.Ownership, func(tags plannedChange) bool {
		return slices.ContainsFunc(plan.Changes, func(change plannedChange) bool { return change.ID == tags.ID })
	})
	var writes []string
	for _, change := range slices.Concat(tagsAlone, plan.Changes) {
		switch {
		case change.With != "": // Another resource's write makes this change.
		case change.Action == "replace":
			writes = append(writes, "create "+shortPath(change.By), "delete "+shortPath(change.ID))
		default:
			writes = append(writes, change.Action+" "+shortPath(change.ID))
		}
	}
	return writes
}

// writesMade lists, in the form of plannedWrites, the writes among Azure's requests from an index on.
// existing holds the ids of the resources that Azure had then.
func (w *world) writesMade(existing []string, from int) []string {
	var writes []string
	for _, request := range w.azure.RequestsAfter(from) {
		if !request.IsWrite() {
			continue
		}
		id, _, _ := strings.Cut(request.URL, "?")
		exists := slices.ContainsFunc(existing, func(other string) bool { return strings.EqualFold(other, id) })
		var action string
		switch {
		case request.Method == http.MethodPost:
			id, action = path.Dir(id), path.Base(id)
		case request.Method == http.MethodDelete:
			action = "delete"
		case request.Method == http.MethodPut && !exists:
			action = "create"
			existing = append(existing, id)
		default:
			action = "update"
		}
		writes = append(writes, action+" "+shortPath(id))
	}
	return writes
}

// expectWrites expects just the wanted writes, in their order, except that those joined by " & " may come in any.
func (w *world) expectWrites(writes, wanted []string, whose string) {
	w.t.Helper()
	w.Expect(writes).To(ConsistOf(eachWrite(wanted...)), whose)
	for _, together := range wanted {
		next := eachWrite(together)
		w.Expect(writes[:len(next)]).To(ConsistOf(next), "the order of %s", whose)
		writes = writes[len(next):]
	}
}

func eachWrite(wanted ...string) []string {
	var writes []string
	for _, together := range wanted {
		writes = append(writes, strings.Split(together, " & ")...)
	}
	return writes
}
