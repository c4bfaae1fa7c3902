package takeover

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/test/capzsim"
)

// newRigWithKubectl is for tests that follow advice to the letter. The name of its kubeconfig needs quotes.
func newRigWithKubectl(t *testing.T) *rig {
	t.Helper()
	r := newRig(t)
	r.kubeconfig = filepath.Join(t.TempDir(), "the user's kubeconfig")
	r.Expect(clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: managementConfig.Host, CertificateAuthorityData: managementConfig.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {ClientCertificateData: managementConfig.CertData, ClientKeyData: managementConfig.KeyData}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}, r.kubeconfig)).To(Succeed())
	return r
}

// follow runs commands in a shell.
func (r *rig) follow(commands []string) {
	r.t.Helper()
	r.Expect(commands).NotTo(BeEmpty())
	kubectl, err := exec.CommandContext(r.ctx, "../../../../hack/tool.sh", "kubectl").Output()
	r.Expect(err).NotTo(HaveOccurred())
	home := r.t.TempDir()
	for _, command := range commands {
		r.Expect(command).To(ContainSubstring(" --kubeconfig "))
		shell := exec.CommandContext(r.ctx, "sh", "-c", command)
		shell.Env = []string{"HOME=" + home, "PATH=" + filepath.Dir(strings.TrimSpace(string(kubectl))) + string(os.PathListSeparator) + os.Getenv("PATH")}
		printed, err := shell.CombinedOutput()
		r.Expect(err).NotTo(HaveOccurred(), "%s\n%s", command, printed)
	}
}

func wayBackIn(advice string) []string {
	_, commands, found := strings.Cut(advice, "To go back to CAPZ instead, run:\n")
	if !found {
		return nil
	}
	return strings.Split(commands, "\n")
}

// policies maps each ASO object to its annotations.
func (r *rig) policies() map[string]map[string]string {
	objects, err := r.Objects(r.ctx)
	r.Expect(err).NotTo(HaveOccurred())
	all := map[string]map[string]string{}
	for _, object := range objects {
		all[object.GetKind()+" "+object.GetName()] = object.GetAnnotations()
	}
	return all
}

func (r *rig) failAfter(write string) error {
	r.t.Helper()
	failure := errors.New("the connection was lost")
	r.afterWrite = func() error {
		if strings.HasPrefix(r.writes[len(r.writes)-1], write) {
			return failure
		}
		return nil
	}
	_, err := r.takeover().Apply(r.ctx, r.folder)
	r.afterWrite = nil
	r.Expect(err).To(MatchError(failure))
	return err
}

func TestEveryFailureSaysHowToGoOnAndTheWayBackWorks(t *testing.T) {
	r := newRigWithKubectl(t)
	r.addCluster("idle")
	r.patch(cluster("idle"), `spec: {paused: true}`)
	r.addPart("PrivateEndpoint", "dropped", droppedEndpointID)
	r.sync()
	before := r.policies()
	goBack := func(advice string) {
		t.Helper()
		r.Expect(advice).To(ContainSubstring("capaks takeover --apply --kubeconfig "))
		r.sync()
		r.follow(wayBackIn(advice))
		r.expectAzureWhole()
		r.Expect(r.policies()).To(Equal(before))
		r.Expect(get(r, deployment(capzsim.CAPZ)).Status.AvailableReplicas).To(BeEquivalentTo(1))
		r.Expect(get(r, cluster("shop"))).To(And(HaveField("Spec.Paused", BeNil()), HaveField("Annotations", BeEmpty())))
		r.Expect(get(r, cluster("idle"))).To(And(HaveField("Spec.Paused", HaveValue(BeTrue())), HaveField("Annotations", BeEmpty())))
	}

	for _, write := range []string{"patch Cluster shop", "patch PrivateEndpoint", "patch Deployment"} {
		t.Log("It fails after: " + write)
		goBack(r.failAfter(write).Error())
	}

	t.Log("CAPZ's pod never ends")
	r.awaitRehearsal(BeEmpty())
	stuck := r.takeover()
	stuck.Timeout, stuck.Wait = 0, func(context.Context) error { return nil }
	_, err := stuck.Apply(r.ctx, r.folder)
	r.Expect(err).To(MatchError(And(ContainSubstring(`step 4, "Stop CAPZ", has waited more than 0s for`), ContainSubstring("scales CAPZ up again"))))

	t.Log("A check fails while the Clusters are paused")
	r.sync()
	foreign := r.create(`{apiVersion: storage.azure.com/v1api20230101, kind: StorageAccount, metadata: {namespace: default, name: data}}`, nil)
	report := r.apply()
	r.destroy(foreign)
	r.Expect(report.Refused()).To(BeTrue())
	goBack(strings.Join(report.Next, "\n"))

	t.Log("Once an ASO object is being deleted, to start CAPZ would be to delete its resource")
	r.awaitRehearsal(BeEmpty())
	onward := And(ContainSubstring("capaks takeover --apply"), ContainSubstring("first go on until it has gone"), Not(ContainSubstring("kubectl")))
	r.Expect(r.failAfter("delete")).To(MatchError(onward))
	r.Expect(management.Delete(r.ctx, &infrav1.AzureManagedMachinePool{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "shop-pool1"}})).To(Succeed())
	s, err := r.takeover().takeSnapshot(r.ctx)
	r.Expect(err).NotTo(HaveOccurred())
	r.Expect(problems(s.report())).To(BeEmpty(), "it must not advise to let CAPZ finish that deletion")
	r.Expect(strings.Join(s.report().Next, "\n")).To(onward)
	r.Expect(r.apply().Next).To(ContainElement(ContainSubstring("clusterctl init --infrastructure aks --kubeconfig ")))
	r.expectAzureWhole()
}

// awaitRehearsal is needed since the API server takes a moment to notice a change to a webhook.
func (r *rig) awaitRehearsal(found OmegaMatcher) {
	r.t.Helper()
	r.Eventually(func() ([]string, error) {
		s, err := r.takeover().takeSnapshot(r.ctx)
		if err != nil {
			return nil, err
		}
		return problems(s.reportWithDryRun(r.ctx)), nil
	}, time.Minute).Should(found)
}

func TestAWriteThatWouldBeRefusedIsFoundBeforeAnyClusterIsPaused(t *testing.T) {
	r := newRig(t)
	// Every call to this webhook fails, since the API server does not trust the simulator.
	guard := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "guard"}, Webhooks: []admissionv1.ValidatingWebhook{{
		Name: "guard.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
		ClientConfig: admissionv1.WebhookClientConfig{URL: new(r.Azure.URL() + "/webhook")},
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Delete},
			Rule:       admissionv1.Rule{APIGroups: []string{"rbac.authorization.k8s.io"}, APIVersions: []string{"*"}, Resources: []string{"clusterroles"}},
		}},
	}}}
	r.Expect(management.Create(r.ctx, guard)).To(Succeed())
	r.patch(controlPlane("shop"), `metadata: {annotations: {`+infrav1.LastAppliedAnnotation+`: garbled}}`)
	found := ConsistOf(
		And(HavePrefix("step 3, AzureManagedControlPlane shop/shop"), ContainSubstring(infrav1.LastAppliedAnnotation)),
		And(HavePrefix("step 9, ClusterRole capz-manager-role"), ContainSubstring("guard.example.com")))
	r.awaitRehearsal(found)

	r.Expect(problems(r.apply())).To(found)
	r.Expect(r.writes).To(BeEmpty())
	r.Expect(get(r, cluster("shop")).Spec.Paused).To(BeNil())
	r.Expect(r.Objects(r.ctx)).To(HaveEach(WithTransform(func(object unstructured.Unstructured) bool { return isDeleting(&object) }, BeFalse())))
	get(r, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "shop-aso-secret"}})

	r.destroy(guard)
	r.patch(controlPlane("shop"), `metadata: {annotations: {`+infrav1.LastAppliedAnnotation+`: null}}`)
	r.awaitRehearsal(BeEmpty())
}

func TestTheCommandsOfEachRemedyMakeItsCheckPass(t *testing.T) {
	r := newRigWithKubectl(t)
	expectRemedyToWork := func(problem string) {
		t.Helper()
		report := r.apply()
		r.Expect(problems(report)).To(HaveEach(ContainSubstring(problem)))
		for _, check := range filter(report.Checks, func(check Check) bool { return len(check.Problems) > 0 }) {
			r.follow(check.Commands)
		}
		r.expectAzureWhole()
		r.awaitRehearsal(BeEmpty())
	}

	// One of these kinds has objects, and the other has none.
	for _, plural := range []string{"azuremanagedclusters", "azureclusteridentities"} {
		crd := get(r, &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: plural + "." + infrav1.GroupVersion.Group}})
		before := crd.DeepCopy()
		crd.Spec.Versions = append(crd.Spec.Versions, apiextensionsv1.CustomResourceDefinitionVersion{Name: "v1alpha4", Schema: crd.Spec.Versions[0].Schema})
		r.Expect(management.Patch(r.ctx, crd, client.MergeFrom(before))).To(Succeed())
		before = crd.DeepCopy()
		crd.Status.StoredVersions = append(crd.Status.StoredVersions, "v1alpha4")
		r.Expect(management.Status().Patch(r.ctx, crd, client.MergeFrom(before))).To(Succeed())
	}
	expectRemedyToWork("v1alpha4 in status.storedVersions")

	r.Expect(management.Delete(r.ctx, r.addPart("PrivateEndpoint", "dropped", droppedEndpointID))).To(Succeed())
	expectRemedyToWork("PrivateEndpoint shop/dropped could delete, and is being deleted")

	for _, name := range []string{capzsim.CAPZ, capzsim.ASO} {
		r.patch(deployment(name), `spec: {replicas: 0}`)
	}
	r.sync()
	r.sync()
	expectRemedyToWork("no Deployment of")
	r.Expect(r.writes).To(BeEmpty())
}
