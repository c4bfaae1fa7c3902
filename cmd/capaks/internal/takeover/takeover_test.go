package takeover

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	utilyaml "sigs.k8s.io/cluster-api/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/test/capzsim"
)

// This is the control: without it, the other tests' unharmed Azure would prove nothing.
func TestTheStandInDeletesFromAzureWhenTheOrderIsWrong(t *testing.T) {
	r := newRig(t)
	r.Expect(management.Delete(r.ctx, capzsim.Object("ManagedClustersAgentPool", "shop", "shop-pool1"))).To(Succeed())
	r.sync()
	r.Expect(r.Azure.ResourceIDs()).To(And(ContainElement(shopID), Not(ContainElement(shopID+"/agentPools/pool1"))), "an ASO object is deleted before the pause")

	r.patch(cluster("shop"), `spec: {paused: true}`)
	r.sync()
	r.patch(cluster("shop"), `spec: {paused: false}`)
	r.sync()
	r.destroy(get(r, controlPlane("shop")))
	r.sync()
	r.sync()
	r.Expect(r.Azure.ResourceIDs()).NotTo(ContainElement(shopID), "the control plane goes, as with its CRD, after an unpause")
}

func TestATakeoverThatIsInterruptedAfterEveryWriteLeavesEachClusterInObserve(t *testing.T) {
	r := newRig(t)
	r.addCluster("idle")
	r.patch(cluster("idle"), `spec: {paused: true}`)
	r.create(`{apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: unrelated}}`, nil)
	interrupted := errors.New("interrupted")
	r.afterWrite = func() error { return interrupted }
	var first string
	resume := func() (report Report) {
		for err := interrupted; err != nil; {
			r.Expect(err).To(MatchError(interrupted))
			r.Expect(len(r.writes)).To(BeNumerically("<", 200), "it gets no further: %v", r.writes)
			report, err = r.takeover().Apply(r.ctx, r.folder)
			if first == "" {
				backups, _ := filepath.Glob(filepath.Join(r.folder, "*"))
				r.Expect(backups).To(HaveLen(1), "the backup comes before the first write")
				first = backups[0]
			}
		}
		r.Expect(problems(report)).To(BeEmpty())
		return report
	}

	r.Expect(resume().Next).To(ContainElements(ContainSubstring("clusterctl init"), ContainSubstring("AZURE_SUBSCRIPTION_ID_B64")))
	r.expectAzureWhole()
	r.Expect(r.Objects(r.ctx)).To(BeEmpty())
	for _, name := range []string{"shop", "idle"} {
		r.Expect(get(r, cluster(name)).Spec.Paused).To(HaveValue(BeTrue()))
		r.Expect(get(r, controlPlane(name)).Spec.ManagementPolicy).To(Equal(infrav1.ManagementPolicyObserve))
		r.Expect(get(r, controlPlane(name)).Annotations[infrav1.LastAppliedAnnotation]).To(HaveSuffix("/subnets/" + name + `":{"created":true}}}`))
		get(r, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: name + issuerSuffix}})
	}
	for _, gone := range []client.Object{
		deployment(capzsim.CAPZ), deployment(capzsim.ASO), &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: "capz-manager-rolebinding"}},
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "shop-aso-secret"}},
	} {
		r.Expect(management.Get(r.ctx, client.ObjectKeyFromObject(gone), gone)).To(MatchError(apierrors.IsNotFound, "NotFound"))
	}
	r.Expect(r.writes).To(ContainElement("delete Provider capz-system/infrastructure-azure"))
	r.Expect(r.writes).NotTo(ContainElement(MatchRegexp("^delete (CustomResourceDefinition|Namespace|ServiceAccount|Cluster|AzureManaged.*) ")))
	r.expectBackup(first)

	t.Log("The provider is installed, and someone has replaced a control plane meanwhile")
	r.patch(controlPlane("shop"), `spec: {managementPolicy: null}`)
	r.addDeployment(capzsim.CAPZ, providerLabel, "localhost/aks")
	r.Expect(resume().Done()).To(BeTrue())
	r.Expect(get(r, controlPlane("shop")).Spec.ManagementPolicy).To(Equal(infrav1.ManagementPolicyObserve))
	r.Expect(get(r, cluster("shop"))).To(And(HaveField("Spec.Paused", BeNil()), HaveField("Annotations", BeEmpty())))
	r.Expect(get(r, cluster("idle"))).To(And(HaveField("Spec.Paused", HaveValue(BeTrue())), HaveField("Annotations", BeEmpty())))
	t.Logf("It was interrupted %d times", len(r.writes))

	t.Log("A further run leaves a released cluster alone")
	r.patch(controlPlane("shop"), `spec: {managementPolicy: Manage}`)
	r.writes = nil
	r.Expect(r.apply()).To(And(HaveField("Done()", true), HaveField("Backup", "")))
	r.Expect(r.writes).To(BeEmpty())
}

func (r *rig) expectBackup(path string) {
	r.t.Helper()
	info, err := os.Stat(path)
	r.Expect(err).NotTo(HaveOccurred())
	r.Expect(info.Mode().Perm()).To(Equal(os.FileMode(0o600)))
	text, err := os.ReadFile(path)
	r.Expect(err).NotTo(HaveOccurred())
	objects, err := utilyaml.ToUnstructured(text)
	r.Expect(err).NotTo(HaveOccurred())
	var names []string
	for _, object := range objects {
		names = append(names, object.GetKind()+" "+object.GetName())
	}
	r.Expect(names).To(And(Not(ContainElement("Secret unrelated")), ContainElements(
		"Cluster shop", "MachinePool shop-pool1", "AzureManagedControlPlane idle", "ManagedCluster shop", "Secret shop-aso-secret",
		"ConfigMap shop"+issuerSuffix, "Deployment "+capzsim.CAPZ, "Provider "+capzLabel, "CustomResourceDefinition "+controlPlaneCRD)))
	r.Expect(string(text)).To(And(ContainSubstring(prePauseAnnotation+": manage"), Not(ContainSubstring(capzsim.PolicyAnnotation+": manage"))))
}

func TestEachRefusalComesBeforeAnyWrite(t *testing.T) {
	r := newRig(t)
	expectRefusal := func(words ...string) {
		t.Helper()
		var each []any
		for _, word := range words {
			each = append(each, ContainSubstring(word))
		}
		r.Expect(problems(r.apply())).To(ConsistOf(each...))
		r.Expect(r.writes).To(BeEmpty())
		r.Expect(os.ReadDir(r.folder)).To(BeEmpty())
	}

	core := r.create(`{apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3, kind: Provider, metadata: {namespace: default, name: cluster-api}, version: v1.9.11}`, nil)
	expectRefusal("Cluster API is v1.9.11")
	r.destroy(core)

	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: controlPlaneCRD}}
	r.patch(crd, `metadata: {annotations: {argocd.argoproj.io/tracking-id: capz}}`)
	r.patch(deployment(capzsim.ASO), `metadata: {annotations: {meta.helm.sh/release-name: capz}}`)
	made := []client.Object{
		r.create(`{apiVersion: operator.cluster.x-k8s.io/v1alpha2, kind: InfrastructureProvider, metadata: {namespace: default, name: azure}}`, nil),
		r.create(`{apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: AzureMachine, metadata: {namespace: default, name: vm}}`,
			map[string]string{clusterv1.ProviderNameLabel: capzLabel}),
		r.create(`{apiVersion: storage.azure.com/v1api20230101, kind: StorageAccount, metadata: {namespace: default, name: data}}`, nil),
		// These two are no obstacle: another provider, and a part of AKS itself.
		r.create(`{apiVersion: operator.cluster.x-k8s.io/v1alpha2, kind: InfrastructureProvider, metadata: {namespace: default, name: aws}}`, nil),
		r.create(`{apiVersion: acn.azure.com/v1alpha, kind: NodeNetworkConfig, metadata: {namespace: default, name: node}}`, nil),
	}
	expectRefusal("InfrastructureProvider default/azure installs CAPZ", "Helm", "Argo CD (argocd.argoproj.io/tracking-id) keeps CustomResourceDefinition",
		"AzureMachine default/vm", "StorageAccount default/data")
	r.patch(crd, `metadata: {annotations: {argocd.argoproj.io/tracking-id: null}}`)
	r.patch(deployment(capzsim.ASO), `metadata: {annotations: null}`)
	for _, object := range made {
		r.destroy(object)
	}

	r.patch(deployment(capzsim.ASO), `spec: {replicas: 0}`)
	r.patch(cluster("shop"), `spec: {paused: true}`)
	r.sync()
	pool := &infrav1.AzureManagedMachinePool{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "shop-pool1"}}
	r.Expect(management.Delete(r.ctx, pool)).To(Succeed())
	expectRefusal("no Deployment of ASO", "AzureManagedMachinePool shop/shop-pool1 is being deleted, and a pause has set its ASO objects to skip")
}

func TestWhatChangesInTheMiddleOfATakeoverDeletesNothing(t *testing.T) {
	r := newRig(t)
	once := func(write string, meddle func()) {
		r.afterWrite = func() error {
			if strings.HasPrefix(r.writes[len(r.writes)-1], write) {
				r.afterWrite = nil
				meddle()
			}
			return nil
		}
	}

	t.Log("A GitOps tool unpauses the Cluster while CAPZ's pod is ending")
	group := capzsim.Object("ResourceGroup", "shop", "shop")
	once("patch Deployment", func() {
		r.patch(cluster("shop"), `spec: {paused: false}`)
		r.sync()
		r.Expect(get(r, group).GetAnnotations()).To(HaveKeyWithValue(capzsim.PolicyAnnotation, "manage"))
		once("delete", func() {
			t.Log("A policy changes between its check and the deletion")
			r.patch(group, `metadata: {annotations: {`+capzsim.PolicyAnnotation+`: manage}}`)
		})
	})
	r.Expect(r.apply().Next).To(ContainElement(ContainSubstring("clusterctl init")))
	r.Expect(filter(r.writes, func(write string) bool { return write == "patch ResourceGroup shop/shop" })).To(HaveLen(3))
	r.expectAzureWhole()
}

func TestDeletingOtherASOObjectsIsAdvisedOnlyOnceNoneCanHarm(t *testing.T) {
	r := newRig(t)
	expectRemedy := func(text string) {
		t.Helper()
		r.Expect(r.apply().Checks).To(ContainElement(HaveField("Remedy", And(HavePrefix("ASO is removed"), ContainSubstring(text)))))
	}
	const skip = `metadata: {annotations: {` + capzsim.PolicyAnnotation + `: skip}}`
	group, network := capzsim.Object("ResourceGroup", "shop", "other"), capzsim.Object("VirtualNetwork", "shop", "other")
	r.Expect(errors.Join(management.Create(r.ctx, group), management.Create(r.ctx, network))).To(Succeed())

	r.patch(group, skip)
	expectRemedy("Delete none of them yet, since each takes those below it along")
	r.patch(network, skip)
	expectRemedy("you may delete them")
	r.patch(group, `metadata: {ownerReferences: [{apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: AzureCluster, name: other, uid: other, controller: true}]}`)
	expectRemedy("Delete none of them yet, since an owner can set its objects back")
	r.Expect(r.writes).To(BeEmpty())
}

func TestATakeoverGoesOnWhenThingsAreDeletedAfterTheASOObjectsHaveGone(t *testing.T) {
	r := newRig(t)
	interrupted := errors.New("interrupted")
	interruptAfter := func(write string) error {
		r.afterWrite = func() error {
			if strings.HasPrefix(r.writes[len(r.writes)-1], write) {
				return interrupted
			}
			return nil
		}
		_, err := r.takeover().Apply(r.ctx, r.folder)
		return err
	}
	r.Expect(interruptAfter("delete ValidatingWebhookConfiguration")).To(MatchError(interrupted))

	t.Log("A pool is deleted, which CAPZ can no longer finish")
	r.Expect(management.Delete(r.ctx, &infrav1.AzureManagedMachinePool{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "shop-pool1"}})).To(Succeed())
	s, err := r.takeover().takeSnapshot(r.ctx)
	r.Expect(err).NotTo(HaveOccurred())
	r.Expect(problems(s.report())).To(BeEmpty())

	t.Log("Someone removes the Deployments before the CRD has the policy")
	r.destroy(deployment(capzsim.CAPZ))
	r.destroy(deployment(capzsim.ASO))
	r.Expect(interruptAfter("patch")).To(MatchError(interrupted))
	r.Expect(r.writes[len(r.writes)-1]).To(Equal("patch CustomResourceDefinition " + controlPlaneCRD))
	r.afterWrite = nil
	r.Expect(r.apply().Next).To(ContainElements(ContainSubstring("clusterctl init"), ContainSubstring("shop-pool1 is being deleted. Under Observe that leaves")))
	r.Expect(get(r, controlPlane("shop")).Spec.ManagementPolicy).To(Equal(infrav1.ManagementPolicyObserve))
	r.expectAzureWhole()
}
