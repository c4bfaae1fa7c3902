package takeover

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// installerCRDs are the kinds by which the Cluster API Operator and Rancher Turtles install a provider.
var installerCRDs = []string{"infrastructureproviders.operator.cluster.x-k8s.io", "capiproviders.turtles-capi.cattle.io"}

// installerMarks lists the labels and annotations that GitOps tools and package managers put on the objects that they manage.
var installerMarks = []struct{ key, installer string }{
	{"argocd.argoproj.io/tracking-id", "Argo CD"},
	{"argocd.argoproj.io/instance", "Argo CD"},
	{"kustomize.toolkit.fluxcd.io/name", "Flux"},
	{"helm.toolkit.fluxcd.io/name", "Flux"},
	{"objectset.rio.cattle.io/id", "Rancher Fleet"},
	{"kapp.k14s.io/app", "kapp"},
	{"meta.helm.sh/release-name", "Helm"},
}

func (s *snapshot) readInstallers(ctx context.Context) error {
	if !s.capzIsPresent() {
		return nil
	}
	for _, crd := range installerCRDs {
		objects, err := s.objectsOf(ctx, crd)
		if err != nil {
			return err
		}
		s.installers = append(s.installers, filter(objects, func(object unstructured.Unstructured) bool {
			name, _, _ := unstructured.NestedString(object.Object, "spec", "name")
			return cmp.Or(name, object.GetName()) == "azure"
		})...)
	}
	return nil
}

// reinstallers lists whatever would install CAPZ again. It checks the CRDs too, because an installer may prune them when it is
// told to stop managing CAPZ.
func (s *snapshot) reinstallers() []string {
	var problems, installers []string
	for i := range s.installers {
		problems = append(problems, s.name(&s.installers[i])+" installs CAPZ")
	}
	kept := map[string][]string{}
	note := func(object client.Object) {
		installer := installerOf(object)
		if installer != "" && object.GetLabels()[clusterv1.ProviderNameLabel] == capzLabel {
			if kept[installer] == nil {
				installers = append(installers, installer)
			}
			kept[installer] = append(kept[installer], s.name(object))
		}
	}
	for i := range s.deployments {
		note(&s.deployments[i])
	}
	for i := range s.crds {
		note(&s.crds[i])
	}
	for _, installer := range installers {
		problems = append(problems, fmt.Sprintf("%s keeps %s", installer, abbreviate(kept[installer])))
	}
	return problems
}

// installerOf names the tool that manages an object, with the evidence for it. It returns "" if there is none.
func installerOf(object client.Object) string {
	if owners := object.GetOwnerReferences(); len(owners) > 0 {
		return fmt.Sprintf("%s %s (an owner reference)", owners[0].Kind, owners[0].Name)
	}
	for _, mark := range installerMarks {
		if object.GetLabels()[mark.key]+object.GetAnnotations()[mark.key] != "" {
			return fmt.Sprintf("%s (%s)", mark.installer, mark.key)
		}
	}
	// Older releases of Argo CD track objects by a label that other tools use too, so the field manager must confirm it.
	const instance = "app.kubernetes.io/instance"
	byArgo := slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return strings.HasPrefix(entry.Manager, "argocd")
	})
	if byArgo && object.GetLabels()[instance] != "" {
		return "Argo CD (" + instance + ")"
	}
	return ""
}
