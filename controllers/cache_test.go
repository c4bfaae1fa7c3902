package controllers

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

func TestRemovingOurLastAnnotationKeepsKubectlsRecordOfTheManifest(t *testing.T) {
	t.Parallel()
	const manifest = `{"kind":"MachinePool"}`
	w := settledDemo(t)
	mark[clusterv1.MachinePool](w, "user", corev1.LastAppliedConfigAnnotation, manifest)
	stored := func() map[string]string {
		machinePool, err := kube.Find[clusterv1.MachinePool](w.ctx, w.api.Client, w.namespace, "user")
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		return machinePool.Annotations
	}
	w.autoscale("user", fromOneToNine())
	w.settle()
	w.Expect(stored()).To(HaveKey(infrav1.FollowsAutoscalerAnnotation))

	w.autoscale("user", nil)
	w.settle()

	w.Expect(stored()).To(Equal(map[string]string{corev1.LastAppliedConfigAnnotation: manifest}))
}
