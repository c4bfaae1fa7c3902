package inmemory_test

import (
	"context"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/test/apiserver"
	"github.com/capaks/cluster-api-provider-aks/test/apiserver/inmemory"
)

// user works in a namespace that starts with one pool.
type user struct {
	*WithT
	client.WithWatch
	ctx  context.Context
	pool *infrav1.AzureManagedMachinePool
}

func newUser(t *testing.T, server *apiserver.Server) *user {
	c, err := client.NewWithWatch(server.Config, client.Options{Scheme: server.Scheme, Mapper: server.Client.RESTMapper()})
	u := &user{WithT: NewWithT(t), WithWatch: c, ctx: t.Context(), pool: &infrav1.AzureManagedMachinePool{}}
	u.Expect(err).NotTo(HaveOccurred())
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	u.Expect(u.Create(u.ctx, namespace)).To(Succeed())
	u.pool.Namespace, u.pool.Name = namespace.Name, "pool"
	u.pool.Spec.Mode, u.pool.Spec.SKU, u.pool.Status.Ready = infrav1.NodePoolModeUser, "Standard_D2s_v3", true
	u.Expect(u.Create(u.ctx, u.pool)).To(Succeed())
	return u
}

func (u *user) mergePatch(text string) client.Patch {
	data, err := yaml.YAMLToJSON([]byte(text))
	u.Expect(err).NotTo(HaveOccurred())
	return client.RawPatch(types.MergePatchType, data)
}

func (u *user) patch(text string, options ...client.PatchOption) error {
	return u.Patch(u.ctx, u.pool, u.mergePatch(text), options...)
}

func (u *user) patchStatus(text string) error {
	return u.Status().Patch(u.ctx, u.pool, u.mergePatch(text))
}

var behaviours = map[string]func(*user){
	"a new object has admission's defaults and no status": func(u *user) {
		u.Expect(u.pool.Spec.Name).To(Equal("pool"))
		u.Expect(u.pool.Status.Ready).To(BeFalse())
		u.Expect(u.pool.UID).NotTo(BeEmpty())
	},
	"a new object needs a free name and a namespace": func(u *user) {
		u.pool.ResourceVersion = ""
		u.Expect(u.Create(u.ctx, u.pool)).To(MatchError(apierrors.IsAlreadyExists, "IsAlreadyExists"))
		u.pool.Namespace = "absent"
		u.Expect(u.Create(u.ctx, u.pool)).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
	},
	"the CRD's defaults are added and unknown fields are dropped": func(u *user) {
		object := &unstructured.Unstructured{}
		object.SetGroupVersionKind(infrav1.GroupVersion.WithKind(infrav1.AzureManagedMachinePoolKind))
		object.SetNamespace(u.pool.Namespace)
		object.SetName(u.pool.Name)
		u.Expect(u.Patch(u.ctx, object, u.mergePatch(`spec: {unknown: 1, osDiskType: null}`))).To(Succeed())
		u.Expect(object.Object["spec"]).To(And(HaveKeyWithValue("osDiskType", "Managed"), Not(HaveKey("unknown"))))
	},
	"the schema and admission refuse": func(u *user) {
		u.Expect(u.patch(`spec: {mode: Other}`)).To(MatchError(ContainSubstring(`spec.mode: Unsupported value: "Other"`)))
		u.Expect(u.patch(`spec: {name: other}`)).To(MatchError(ContainSubstring("denied the request")))
		u.Expect(u.patchStatus(`status: {ready: maybe}`)).To(MatchError(apierrors.IsInvalid, "IsInvalid"))
		u.Expect(u.patch(`metadata: {labels: {"not a key": x}}`)).To(MatchError(apierrors.IsInvalid, "IsInvalid"))
	},
	"a webhook is called by its match conditions, and sees the field manager": func(u *user) {
		record := func(text string) string {
			return `metadata: {annotations: {` + infrav1.LastAppliedAnnotation + `: ` + text + `}}`
		}
		u.Expect(u.patch(record("first"))).To(Succeed())
		u.Expect(u.patch(record("second"))).To(Succeed())
		u.Expect(u.pool.Annotations).To(HaveKeyWithValue(infrav1.LastAppliedAnnotation, "first"))
		u.Expect(u.patch(record("third"), client.FieldOwner(infrav1.FieldManager))).To(Succeed())
		u.Expect(u.pool.Annotations).To(HaveKeyWithValue(infrav1.LastAppliedAnnotation, "third"))
	},
	"only a change of the spec raises the generation": func(u *user) {
		u.Expect(u.patch(`metadata: {labels: {a: b}}`)).To(Succeed())
		u.Expect(u.patchStatus(`status: {ready: true}`)).To(Succeed())
		u.Expect(u.pool.Generation).To(BeEquivalentTo(1))
		u.Expect(u.patch(`spec: {nodeLabels: {a: b}}`)).To(Succeed())
		u.Expect(u.pool.Generation).To(BeEquivalentTo(2))
	},
	"the status is written apart from the rest": func(u *user) {
		u.Expect(u.patch(`status: {ready: true}`)).To(Succeed())
		u.Expect(u.pool.Status.Ready).To(BeFalse())
		u.Expect(u.patchStatus(`{metadata: {labels: {a: b}}, spec: {nodeLabels: {a: b}}, status: {ready: true}}`)).To(Succeed())
		u.Expect(u.pool.Status.Ready).To(BeTrue())
		u.Expect(u.pool.Labels).NotTo(HaveKey("a"))
		u.Expect(u.pool.Spec.NodeLabels).To(BeEmpty())
	},
	"a write that changes nothing keeps the version": func(u *user) {
		before := u.pool.ResourceVersion
		u.Expect(u.patch(`spec: {mode: User}`)).To(Succeed())
		u.Expect(u.pool.ResourceVersion).To(Equal(before))
	},
	"a write from an outdated version conflicts": func(u *user) {
		outdated := u.pool.DeepCopy()
		lock := `metadata: {resourceVersion: "` + outdated.ResourceVersion + `", labels: {a: b}}`
		u.Expect(u.patch(lock)).To(Succeed())
		conflict := MatchError(apierrors.IsConflict, "IsConflict")
		u.Expect(u.patch(lock)).To(conflict)
		u.Expect(u.patchStatus(lock)).To(conflict)
		u.Expect(u.Update(u.ctx, outdated)).To(conflict)
		u.Expect(u.Delete(u.ctx, u.pool, client.Preconditions{ResourceVersion: &outdated.ResourceVersion})).To(conflict)
	},
	"finalizers hold a deleted object, which takes no new ones": func(u *user) {
		key := client.ObjectKeyFromObject(u.pool)
		u.Expect(u.patch(`metadata: {finalizers: [example.com/a]}`)).To(Succeed())
		u.Expect(u.Delete(u.ctx, u.pool, client.PropagationPolicy(metav1.DeletePropagationOrphan))).To(Succeed())
		u.Expect(u.Get(u.ctx, key, u.pool)).To(Succeed())
		u.Expect(u.pool.DeletionTimestamp).NotTo(BeNil())
		u.Expect(u.pool.Generation).To(BeEquivalentTo(2))
		u.Expect(u.pool.Finalizers).To(ConsistOf("example.com/a", metav1.FinalizerOrphanDependents))
		u.Expect(u.patch(`metadata: {finalizers: [example.com/b]}`)).To(MatchError(ContainSubstring("no new finalizers")))
		u.Expect(u.patch(`metadata: {finalizers: null}`)).To(Succeed())
		u.Expect(u.Get(u.ctx, key, u.pool)).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
	},
	"a Secret's text becomes its data": func(u *user) {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: u.pool.Namespace, Name: "s"}, StringData: map[string]string{"a": "b"}}
		u.Expect(u.Create(u.ctx, secret)).To(Succeed())
		u.Expect(secret.Data).To(HaveKeyWithValue("a", []byte("b")))
		u.Expect(secret.Type).To(Equal(corev1.SecretTypeOpaque))
	},
	"a watch follows an object into and out of its selection": func(u *user) {
		events, err := u.Watch(u.ctx, &infrav1.AzureManagedMachinePoolList{}, client.InNamespace(u.pool.Namespace), client.HasLabels{"a"})
		u.Expect(err).NotTo(HaveOccurred())
		defer events.Stop()
		for _, step := range []struct {
			label string
			event watch.EventType
		}{{"b", watch.Added}, {"c", watch.Modified}, {"null", watch.Deleted}} {
			u.Expect(u.patch(`metadata: {labels: {a: ` + step.label + `}}`)).To(Succeed())
			u.Eventually(events.ResultChan(), time.Minute).Should(Receive(HaveField("Type", step.event)))
		}
	},
	"a request whose context has ended has no effect": func(u *user) {
		ended, cancel := context.WithCancel(u.ctx)
		cancel()
		u.Expect(u.Delete(ended, u.pool)).To(MatchError(context.Canceled))
		u.Expect(u.Get(u.ctx, client.ObjectKeyFromObject(u.pool), u.pool)).To(Succeed())
	},
}

func start(t *testing.T, starter func() (*apiserver.Server, error)) *apiserver.Server {
	log.SetLogger(logr.Discard())
	server, err := starter()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { NewWithT(t).Expect(server.Stop()).To(Succeed()) })
	return server
}

func TestItBehavesAsKubeAPIServerDoes(t *testing.T) {
	servers := map[string]*apiserver.Server{
		"in memory": start(t, inmemory.Start),
		"real":      start(t, func() (*apiserver.Server, error) { return apiserver.Start(apiserver.Options{Webhooks: true}) }),
	}
	for name, check := range behaviours {
		for kind, server := range servers {
			t.Run(name+"/"+kind, func(t *testing.T) { check(newUser(t, server)) })
		}
	}
}

func TestItRefusesWhatItCannotDoFaithfully(t *testing.T) {
	u := newUser(t, start(t, inmemory.Start))
	refusal := MatchError(ContainSubstring("run this test on a real API server"))
	manifest := &infrav1.AzureManagedMachinePool{Spec: u.pool.Spec}
	manifest.Namespace, manifest.Name, manifest.ResourceVersion = u.pool.Namespace, u.pool.Name, u.pool.ResourceVersion

	u.Expect(u.Update(u.ctx, manifest)).To(refusal)
	u.Expect(u.Patch(u.ctx, u.pool, client.RawPatch(types.ApplyPatchType, []byte("{}")))).To(refusal)
	u.Expect(u.patch(`{}`, client.DryRunAll)).To(refusal)
	u.Expect(u.Delete(u.ctx, u.pool, client.DryRunAll)).To(refusal)
}
