package takeover

import (
	"path"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/internal/lastapplied"
	"github.com/capaks/cluster-api-provider-aks/test/capzsim"
)

func TestTheObjectsOfRealCAPZAreReadRightlyAndTakenOver(t *testing.T) {
	clusters := map[string]struct {
		asoObjects        int
		recorded, secrets []string
	}{
		"plain": {6, []string{"subnets/plain"}, []string{"plain-ca", "plain-kubeconfig"}},
		"rich":  {9, []string{"subnets/rich", "members/rich", "privateendpoints/rich-pe"}, []string{"rich-ca", "rich-kubeconfig", "rich-kubeconfig-user"}},
	}
	recordings := map[string]*capzsim.Recording{}
	for name := range clusters {
		recordings[name] = capzsim.ReadRecording(t, name, subscription)
	}
	r := newRig(t)
	for name, recording := range recordings {
		r.Expect(client.IgnoreAlreadyExists(management.Create(r.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))).To(Succeed())
		r.Expect(recording.Plant(r.Azure)).To(Succeed())
		r.Expect(recording.Create(r.ctx, management, name)).To(Succeed())
	}
	r.resources = r.Azure.ResourceIDs()

	s, err := r.takeover().takeSnapshot(r.ctx)
	r.Expect(err).NotTo(HaveOccurred())
	r.Expect(problems(s.reportWithDryRun(r.ctx))).To(BeEmpty())
	for name, want := range clusters {
		objects := filter(s.aso, func(object asoObject) bool { return object.GetNamespace() == name })
		r.Expect(objects).To(HaveLen(want.asoObjects))
		for _, object := range objects {
			r.Expect(object.isCAPZs() && object.couldDelete() && object.wasManaged() && !object.hasLeftTheSpec()).To(BeTrue(), s.name(object.Unstructured))
			r.Expect(s.clusterOf(object.owner)).To(HaveField("Name", name))
			r.Expect(isASOVersion(recordings[name], object.GetKind())).To(BeTrue(), object.GetKind())
		}
	}

	r.Expect(r.apply().Next).To(ContainElement(ContainSubstring("clusterctl init")))

	r.expectAzureWhole()
	r.Expect(r.Objects(r.ctx)).To(BeEmpty())
	for name, want := range clusters {
		taken := get(r, controlPlane(name))
		r.Expect(taken.Spec.ManagementPolicy).To(Equal(infrav1.ManagementPolicyObserve))
		annotation, err := lastapplied.Read(taken)
		r.Expect(err).NotTo(HaveOccurred())
		var recorded []string
		for id := range annotation.Resources {
			recorded = append(recorded, path.Base(path.Dir(id))+"/"+path.Base(id))
		}
		r.Expect(recorded).To(ConsistOf(want.recorded))
		r.Expect(metav1.IsControlledBy(get(r, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: name + issuerSuffix}}), taken)).To(BeTrue())
		for _, secret := range append(want.secrets, "cluster-identity-secret") {
			get(r, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: secret}})
		}
		r.Expect(r.writes).To(ContainElement("delete Secret " + name + "/" + name + credentialSuffix))
	}
}

// isASOVersion looks at the version that was recorded, since the stand-in serves one of its own.
func isASOVersion(recording *capzsim.Recording, kind string) bool {
	return slices.ContainsFunc(recording.Objects, func(object unstructured.Unstructured) bool {
		return object.GetKind() == kind && asoVersion.MatchString(object.GroupVersionKind().Version)
	})
}
