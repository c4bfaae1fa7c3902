package controllers

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/kubeconfig"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

const (
	issuerSpec      = `, oidcIssuerProfile: {enabled: true}`
	issuerConfigMap = "demo-aso-oidc-issuer-profile"
	madeUpKey       = "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n"
)

// publishedObjects returns all that is published for a cluster with Entra ID and an OIDC issuer.
func (w *world) publishedObjects() []client.Object {
	return []client.Object{
		get[corev1.Secret](w, "demo-kubeconfig"), get[corev1.Secret](w, "demo-kubeconfig-user"), get[corev1.Secret](w, "demo-ca"),
		get[corev1.ConfigMap](w, issuerConfigMap),
	}
}

func (w *world) expectAllPublished() {
	w.t.Helper()
	w.settle()
	for _, object := range w.publishedObjects() {
		w.Expect(metav1.IsControlledBy(object, w.controlPlane())).To(BeTrue(), object.GetName())
	}
}

func TestWhatSomeoneElseKeepsUnderOneOfOurNamesIsLeftAloneUntilItHasGone(t *testing.T) {
	t.Parallel()
	for form, spec := range map[string]string{"admin": entraSpec, "token": entraOnlySpec} {
		for _, taken := range []string{"demo-kubeconfig", "demo-kubeconfig-user", "demo-ca", issuerConfigMap} {
			t.Run(form+" "+taken, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t)
				// Cluster API asks for this type and label on anyone's Secret, so they prove nothing.
				var theirs client.Object = &corev1.Secret{ObjectMeta: w.meta(taken), Type: clusterv1.ClusterSecretType, Data: map[string][]byte{
					"value": []byte("users: [{name: me, user: {token: theirs}}]"), "tls.crt": []byte("theirs"), "tls.key": []byte("theirs"),
				}}
				if taken == issuerConfigMap {
					theirs = &corev1.ConfigMap{ObjectMeta: w.meta(taken), Data: map[string]string{kubeconfig.IssuerKey: "theirs"}}
				}
				theirs.SetLabels(map[string]string{clusterv1.ClusterNameLabel: name})
				w.create(theirs)
				w.addDemo(withSpec(w, spec+issuerSpec))
				w.runFor(resync / 2)

				cp, usable := w.controlPlane(), taken != "demo-kubeconfig"
				w.Expect(cp.Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.NameTakenReason, taken+" was not written"))
				w.Expect([]bool{cp.Status.Initialized, kube.IsTrue(cp.Status.Conditions, infrav1.AvailableCondition)}).To(HaveEach(usable))
				w.Expect(kube.IsTrue(w.pool("user").Status.Conditions, infrav1.ReadyCondition)).To(BeTrue())
				w.Expect(w.publishedObjects()).To(And(HaveEach(Not(BeNil())), ContainElement(HaveField("ObjectMeta.ResourceVersion", theirs.GetResourceVersion()))))
				w.expectRest()

				w.delete(theirs)
				w.expectAllPublished()
			})
		}
	}
}

func TestWhatAUserMadeForThisVeryClusterIsNotOurs(t *testing.T) {
	t.Parallel()
	w := settledEntraDemo(t)
	withPlugin, ca := get[corev1.Secret](w, "demo-kubeconfig-user").Data, get[corev1.Secret](w, "demo-ca").Data["tls.crt"]
	theirs := []*corev1.Secret{
		{ObjectMeta: w.meta("demo-kubeconfig"), Data: withPlugin},
		{ObjectMeta: w.meta("demo-kubeconfig-user"), Data: withPlugin},
		{ObjectMeta: w.meta("demo-ca"), Data: map[string][]byte{"tls.crt": ca}},
	}
	theirs[0].Labels = map[string]string{clusterv1.ClusterNameLabel: name}
	for _, s := range theirs {
		w.delete(get[corev1.Secret](w, s.Name))
		w.create(s)
	}

	w.runFor(0)

	for _, s := range theirs {
		w.Expect(get[corev1.Secret](w, s.Name).ResourceVersion).To(Equal(s.ResourceVersion), s.Name)
		w.Expect(w.controlPlane().Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.NameTakenReason, s.Name+" was not"))
	}
}

func TestOurObjectsAreRecognisedAfterAMoveARestoreOrAnOrphaning(t *testing.T) {
	t.Parallel()
	newUID := func(object client.Object) { object.GetOwnerReferences()[0].UID = "from-before" }
	noOwner := func(object client.Object) { object.SetOwnerReferences(nil) }
	unmarked := func(object client.Object) { kube.SetAnnotation(object, infrav1.PublishedAsAnnotation, "") }
	outdated := func(object client.Object) {
		if s, ok := object.(*corev1.Secret); ok {
			s.Data = map[string][]byte{"value": []byte("of an earlier cluster")}
		}
	}
	asCAPZ := func(object client.Object) {
		object.SetAnnotations(nil)
		if !strings.Contains(object.GetName(), "kubeconfig") {
			object.SetLabels(nil)
		}
		if s, ok := object.(*corev1.Secret); ok {
			if s.Type = corev1.SecretTypeOpaque; s.Name == "demo-ca" {
				s.Data["tls.key"] = []byte("foo")
			}
		}
	}
	for form, spec := range map[string]string{"admin": entraSpec, "token": entraOnlySpec} {
		t.Run(form, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.addSmallDemo(withSpec(w, spec+issuerSpec))
			w.settle()
			for _, changes := range [][]func(client.Object){
				{noOwner, outdated}, {unmarked, newUID, outdated}, {unmarked, noOwner}, {asCAPZ, newUID}, {asCAPZ, noOwner},
			} {
				for _, object := range w.publishedObjects() {
					w.delete(object)
					for _, change := range changes {
						change(object)
					}
					object.SetResourceVersion("")
					w.create(object)
				}
				w.restart()
				w.expectAllPublished()
			}
		})
	}
}

func TestWhatAnEarlierReleaseTookFromSomeoneElseIsNotDeletedWithTheCluster(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addSmallDemo(withSpec(w, entraSpec))
	withKey := &corev1.Secret{ObjectMeta: w.meta("demo-ca"), Data: map[string][]byte{"tls.key": []byte(madeUpKey)}}
	controlled := w.asCAPZOwnedIt(&corev1.Secret{ObjectMeta: w.meta("demo-kubeconfig-user")})
	ours, theirs := controlled.GetOwnerReferences()[0], metav1.OwnerReference{APIVersion: "example.com/v1", Kind: "Vault", Name: "v", UID: "v", Controller: new(true)}
	ours.Controller = new(false)
	controlled.SetOwnerReferences([]metav1.OwnerReference{theirs, ours})
	w.create(w.asCAPZOwnedIt(withKey), controlled)

	w.until(resync, func() bool { return w.controlPlane().Status.Initialized })

	w.Expect(get[corev1.Secret](w, "demo-ca")).To(And(HaveField("OwnerReferences", BeEmpty()), HaveField("Data", withKey.Data)))
	w.Expect(get[corev1.Secret](w, "demo-kubeconfig-user")).To(And(HaveField("OwnerReferences", ConsistOf(theirs)), HaveField("Data", BeEmpty())))
}

func TestWhatRealCAPZAndASOLeftIsTakenUp(t *testing.T) {
	t.Parallel()
	folder := cmp.Or(os.Getenv("SHARED_DATA"), "../shared/data")
	if !filepath.IsAbs(folder) {
		folder = filepath.Join("..", folder)
	}
	text, err := os.ReadFile(filepath.Join(folder, "capz-live", "capz-aso-rich-kubernetes.yaml"))
	if os.IsNotExist(err) {
		t.Skip("set SHARED_DATA to the folder that holds capz-live")
	}
	w := newWorld(t)
	w.Expect(err).NotTo(HaveOccurred())
	for document := range strings.SplitSeq(strings.ReplaceAll(string(text), "name: rich", "name: demo"), "\n---\n") {
		var head metav1.PartialObjectMetadata
		w.Expect(yaml.Unmarshal([]byte(document), &head)).To(Succeed())
		if object := map[string]client.Object{kube.SecretKind: &corev1.Secret{}, kube.ConfigMapKind: &corev1.ConfigMap{}}[head.Kind]; object != nil {
			w.Expect(yaml.Unmarshal([]byte(document), object)).To(Succeed())
			object.SetNamespace(w.namespace)
			object.SetResourceVersion("")
			w.create(object)
		}
	}
	w.Expect(w.publishedObjects()).To(HaveEach(Not(BeNil())))

	w.addSmallDemo(withSpec(w, entraOnlySpec+issuerSpec))

	w.expectAllPublished()
	w.kubeconfigToken()
}
