package importer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/cmd/capaks/internal/manifest"
	"github.com/capaks/cluster-api-provider-aks/cmd/capaks/internal/plan"
)

var refusedField = regexp.MustCompile(`^spec\.(\w+)`)

// needed are the fields without which the manifests would mean something else.
var needed = []string{
	"name", "mode", "sku", "version", "location", "resourceGroupName", "subscriptionID", "deletionPolicy",
	"virtualNetwork", "aksManagedNetwork", "scaling",
}

// verify plans the manifests, and leaves out the values that Azure allows and admission does not. If the plan still has
// a change, it sets the manifests to observe only, because the output may be piped straight to kubectl.
func (i *importer) verify(ctx context.Context, in plan.Azure) error {
	result, err := i.plan(ctx, in)
	for err == nil && slices.ContainsFunc(result.Refusals, i.leaveOut) {
		result, err = i.plan(ctx, in)
	}
	if slices.ContainsFunc(slices.Concat(result.Refusals, result.Notes), plan.Notice.IsForNewClusters) {
		i.askToAdopt("the cluster has a setting that AKS gives no new one")
		result, err = i.plan(ctx, in)
	}
	if slices.ContainsFunc(result.Refusals, func(refusal plan.Notice) bool { return refusal.Reason == infrav1.NotAdoptedReason }) {
		i.askToAdopt("the manifests do not match the cluster in everything")
		result, err = i.plan(ctx, in)
	}
	var remaining []string
	for _, refusal := range result.Refusals {
		if refusal.Reason == plan.AdmissionReason || refusal.Reason == infrav1.ClaimedByAnotherReason {
			err = errors.Join(err, fmt.Errorf("%s would be refused: %s", refusal.Object, refusal.Message))
		}
		remaining = append(remaining, refusal.Message)
	}
	for _, change := range result.Changes {
		remaining = append(remaining, change.Summary())
	}
	if len(remaining) > 0 {
		i.controlPlane["managementPolicy"] = string(infrav1.ManagementPolicyObserve)
		i.warn("the manifests set managementPolicy: Observe, since their plan is not empty: %s", strings.Join(remaining, "; "))
	}
	return err
}

// askToAdopt adds the adopt annotation, without which the controller would refuse the cluster. That is safe here, since
// the user has named the cluster on purpose.
func (i *importer) askToAdopt(why string) {
	for _, object := range i.Objects {
		if drift.Text(object, "kind") == infrav1.AzureManagedControlPlaneKind {
			drift.Set(object, "true", "metadata", "annotations", infrav1.AdoptAnnotation)
		}
	}
	i.warn("the control plane has the annotation %s, since %s; take it out once the manifests have been applied",
		infrav1.AdoptAnnotation, why)
}

func (i *importer) plan(ctx context.Context, in plan.Azure) (plan.Result, error) {
	text, err := i.YAML()
	if err != nil {
		return plan.Result{}, err
	}
	set, err := manifest.Load([]string{"-"}, manifest.Options{Namespace: metav1.NamespaceDefault, Stdin: bytes.NewReader(text)})
	if err != nil {
		return plan.Result{}, fmt.Errorf("the values from Azure do not fit the manifests: %w", err)
	}
	p, err := plan.Manifests(ctx, in, set, &manifest.Set{})
	if err != nil {
		return plan.Result{}, err
	}
	result := p.Clusters[0]
	result.Refusals = append(result.Refusals, p.Refusals...)
	return result, nil
}

// leaveOut removes the field that a refusal is about, and reports whether it could.
func (i *importer) leaveOut(refusal plan.Notice) bool {
	match := refusedField.FindStringSubmatch(refusal.Message)
	if refusal.Reason != plan.AdmissionReason || refusal.IsForNewClusters() || match == nil || slices.Contains(needed, match[1]) {
		return false
	}
	for _, object := range i.Objects {
		key := manifest.Key{
			Kind:      drift.Text(object, "kind"),
			Namespace: cmp.Or(i.Namespace, metav1.NamespaceDefault),
			Name:      drift.Text(object, "metadata", "name"),
		}
		if key.String() == refusal.Object && drift.Get(object, "spec", match[1]) != nil {
			drift.Delete(object, "spec", match[1])
			i.warn("%s of %s %s is left out, and so left alone, since admission would refuse it: %s",
				match[0], key.Kind, key.Name, refusal.Message)
			return true
		}
	}
	return false
}
