//go:build e2e

package lab

import (
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/fixture"
	"github.com/capaks/cluster-api-provider-aks/test/sandbox"
)

func TestClusterctlMoveCarriesASetOverAndRemovesNothing(t *testing.T) {
	log.SetLogger(logr.Discard())
	g, ctx := NewWithT(t), t.Context()
	g.SetDefaultEventuallyTimeout(3 * time.Minute)
	g.SetDefaultEventuallyPollingInterval(250 * time.Millisecond)
	source, err := Start(ctx, sandbox.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(source.Stop)
	g.Expect(source.CreateSet(ctx, "east", "west")).To(Succeed())
	target, err := Start(ctx, sandbox.Options{Azure: source.Azure})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(target.Stop)

	east, west := source.Members[0], source.Members[1]
	service := fixture.Service("default", "web")
	slice := fixture.Slice(service, "10.1.0.4", "10.1.0.5")
	g.Expect(east.CreateAll(ctx, service, slice, fixture.Export(service))).To(Succeed())
	endpoints := func(slices []discoveryv1.EndpointSlice) []string { return fixture.Endpoints(slices...) }
	// versions returns the resource versions of the import and the derived Service, and the UID of the slice.
	versions := func(count int) (all []string) {
		for _, member := range source.Members {
			g.Eventually(member.Imported).WithContext(ctx).Should(WithTransform(endpoints, HaveLen(count)))
			for name, object := range map[string]client.Object{"web": &mcsv1.ServiceImport{}, "web-clusterset": &corev1.Service{}} {
				g.Expect(member.Get(ctx, client.ObjectKey{Namespace: "default", Name: name}, object)).To(Succeed())
				all = append(all, object.GetResourceVersion())
			}
			imported, err := member.Imported(ctx)
			g.Expect(err).NotTo(HaveOccurred())
			all = append(all, string(imported[0].UID))
		}
		return all
	}
	before := versions(2)

	_, err = source.Clusterctl(ctx, "move", "--namespace", Namespace, "--to-kubeconfig", target.Kubeconfig).Output()
	g.Expect(err).NotTo(HaveOccurred())
	var sets setv1.ClusterSetList
	g.Expect(source.Hub.List(ctx, &sets)).To(Succeed())
	g.Expect(sets.Items).To(BeEmpty())

	t.Log("The target serves the set, with the objects that the source made")
	slice.Endpoints = slice.Endpoints[:1]
	g.Expect(east.Update(ctx, slice)).To(Succeed())
	g.Expect(target.AwaitReady(ctx, 2)).To(Succeed())
	g.Expect(versions(1)).To(ConsistOf(before))

	t.Log("Deleting it there cleans the members")
	_, err = target.Kubectl(ctx, "delete", "clusterset", Namespace, "--namespace", Namespace, "--timeout=3m").Output()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(east.Imported(ctx)).To(BeEmpty())
	g.Expect(west.Imported(ctx)).To(BeEmpty())
	for _, l := range []*Lab{source, target} {
		g.Expect(l.Addon.Log()).NotTo(ContainSubstring("forbidden"))
	}
}
