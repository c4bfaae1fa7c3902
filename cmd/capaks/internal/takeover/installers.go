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

// installerMarks are the labels and annotations that installers leave on what they keep in place.
var installerMarks = []struct{ key, installer string }{
	{"argocd.argoproj.io/tracking-id", "Argo CD"},
	{"argocd.argoproj.io/instance", "Argo CD"},
	{"kustomize.toolkit.fluxcd.io/name", "Flux"},
	{"helm.toolkit.fluxcd.io/name", "Flux"},
	{"objectset.rio.cattle.io/id", "Rancher Fleet"},
	{"kapp.k14s.io/app", "kapp"},
	{"meta.helm.sh/release-name", "Helm"},
}

func (s *survey) readInstallers(ctx context.Context) error {
	if !s.underCAPZ() {
		return nil
	}
	for _, crd := range installerCRDs {
		objects, err := s.objectsOf(ctx, crd)
		if err != nil {
			return err
		}
		s.installers = append(s.installers, where(objects, func(object unstructured.Unstructured) bool {
			name, _, _ := unstructured.NestedString(object.Object, "spec", "name")
			return cmp.Or(name, object.GetName()) == "azure"
		})...)
	}
	return nil
}

// reinstallers looks at the CRDs too, which an installer may prune when it is told to let go of CAPZ.
func (s *survey) reinstallers() []string {
	var problems, installers []string
	for i := range s.installers {
		problems = append(problems, s.name(&s.installers[i])+" installs CAPZ")
	}
	kept := map[string][]string{}
	note := func(object client.Object) {
		if installer := installerOf(object); installer != "" && object.GetLabels()[clusterv1.ProviderNameLabel] == capzLabel {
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
		problems = append(problems, fmt.Sprintf("%s keeps %s", installer, some(kept[installer])))
	}
	return problems
}

// installerOf names what keeps an object in place, and how that shows, or returns "".
func installerOf(object client.Object) string {
	if owners := object.GetOwnerReferences(); len(owners) > 0 {
		return fmt.Sprintf("%s %s (an owner reference)", owners[0].Kind, owners[0].Name)
	}
	for _, mark := range installerMarks {
		if object.GetLabels()[mark.key]+object.GetAnnotations()[mark.key] != "" {
			return fmt.Sprintf("%s (%s)", mark.installer, mark.key)
		}
	}
	// Older releases of Argo CD track by a label that others use too.
	const instance = "app.kubernetes.io/instance"
	byArgo := slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return strings.HasPrefix(entry.Manager, "argocd") })
	if byArgo && object.GetLabels()[instance] != "" {
		return "Argo CD (" + instance + ")"
	}
	return ""
}
