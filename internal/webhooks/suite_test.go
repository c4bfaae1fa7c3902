package webhooks_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"sync/atomic"
	"testing"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"github.com/capaks/cluster-api-provider-aks/test/apiserver"
)

var (
	server     *apiserver.Server
	namespaces atomic.Int32
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	var err error
	if server, err = apiserver.Start(apiserver.Options{Webhooks: true}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	code := 1
	if err := allowPlanting(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
	} else {
		code = m.Run()
	}
	if err := server.Stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// Valid manifests, which tests vary with merge patches.
const (
	infra        = `apiVersion: infrastructure.cluster.x-k8s.io/v1beta1`
	controlPlane = `{` + infra + `, kind: AzureManagedControlPlane, metadata: {name: demo},
  spec: {version: v1.34.2, location: westeurope, resourceGroupName: rg, identityRef: {name: id}}}`
	controlPlaneTemplate = `{` + infra + `, kind: AzureManagedControlPlaneTemplate, metadata: {name: class},
  spec: {template: {spec: {version: v1.34.2, location: westeurope, identityRef: {name: id}}}}}`
	pool         = `{` + infra + `, kind: AzureManagedMachinePool, metadata: {name: pool1}, spec: {mode: User, sku: Standard_D2s_v3}}`
	poolTemplate = `{` + infra + `, kind: AzureManagedMachinePoolTemplate, metadata: {name: worker}, spec: {template: {spec: {mode: User, sku: Standard_D2s_v3}}}}`
	identity     = `{` + infra + `, kind: AzureClusterIdentity, metadata: {name: id}, spec: {type: WorkloadIdentity, tenantID: t, clientID: c}}`
	cluster      = `{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: c1}, spec: {paused: false}}`

	inCluster = `{metadata: {labels: {cluster.x-k8s.io/cluster-name: c1}}}`
	providers = "/subscriptions/s/resourceGroups/shared/providers/"
)

// user acts on the API server in a namespace of its own.
type user struct {
	*WithT
	t         *testing.T
	client    client.Client
	namespace string
	warnings  []string
}

func newUser(t *testing.T) *user {
	t.Helper()
	u := &user{WithT: NewWithT(t), t: t, namespace: fmt.Sprint("test-", namespaces.Add(1))}
	config := rest.CopyConfig(server.Config)
	config.WarningHandler, config.WarningHandlerWithContext = u, nil
	var err error
	u.client, err = client.New(config, client.Options{Scheme: server.Scheme, Mapper: server.Client.RESTMapper()})
	u.Expect(err).NotTo(HaveOccurred())
	u.Expect(u.client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: u.namespace}})).To(Succeed())
	return u
}

func (u *user) HandleWarningHeader(_ int, _, text string) {
	u.warnings = append(u.warnings, text)
}

func (u *user) json(text string) []byte {
	u.t.Helper()
	data, err := yaml.YAMLToJSON([]byte(cmp.Or(text, "{}")))
	u.Expect(err).NotTo(HaveOccurred())
	return data
}

// manifest merges YAML patches into a base. Nulls in the base stay.
func (u *user) manifest(base string, patches ...string) *unstructured.Unstructured {
	u.t.Helper()
	data := u.json(base)
	for _, patch := range patches {
		var err error
		data, err = jsonpatch.MergePatch(data, u.json(patch))
		u.Expect(err).NotTo(HaveOccurred())
	}
	obj := &unstructured.Unstructured{}
	u.Expect(json.Unmarshal(data, obj)).To(Succeed())
	obj.SetNamespace(u.namespace)
	return obj
}

func (u *user) tryCreate(obj *unstructured.Unstructured) error {
	return u.client.Create(u.t.Context(), obj, client.FieldValidation(metav1.FieldValidationStrict))
}

func (u *user) create(base string, patches ...string) *unstructured.Unstructured {
	u.t.Helper()
	obj := u.manifest(base, patches...)
	u.Expect(u.tryCreate(obj)).To(Succeed())
	return obj
}

// awaitCache returns once the API server's watch cache holds an object as it is stored. The server tries an edit on its cached copy
// first, and keeps the warnings of that attempt even if the copy turns out to be stale.
func (u *user) awaitCache(obj *unstructured.Unstructured) {
	u.t.Helper()
	key, stored := client.ObjectKeyFromObject(obj), obj.DeepCopy()
	if err := server.Client.Get(u.t.Context(), key, stored); !apierrors.IsNotFound(err) {
		u.Expect(err).NotTo(HaveOccurred())
		// A read that names a version is answered from the cache, once that has caught up.
		notOlder := &client.GetOptions{Raw: &metav1.GetOptions{ResourceVersion: stored.GetResourceVersion()}}
		u.Eventually(func() error { return server.Client.Get(u.t.Context(), key, stored, notOlder) }, time.Minute).Should(Succeed())
	}
}

func (u *user) patch(obj *unstructured.Unstructured, patch string, opts ...client.PatchOption) error {
	u.t.Helper()
	u.awaitCache(obj)
	opts = append(opts, client.FieldValidation(metav1.FieldValidationStrict))
	return u.client.Patch(u.t.Context(), obj, client.RawPatch(types.MergePatchType, u.json(patch)), opts...)
}

// apply is a server-side apply. It leaves the stored object in obj.
func (u *user) apply(obj *unstructured.Unstructured, opts ...client.ApplyOption) error {
	u.awaitCache(obj)
	return u.client.Apply(u.t.Context(), client.ApplyConfigurationFromUnstructured(obj), append(opts, client.FieldOwner("applier"))...)
}

// replace is kubectl replace. It leaves the stored object in obj.
func (u *user) replace(obj *unstructured.Unstructured) error {
	u.t.Helper()
	stored := obj.DeepCopy()
	u.Expect(u.client.Get(u.t.Context(), client.ObjectKeyFromObject(obj), stored)).To(Succeed())
	obj.SetResourceVersion(stored.GetResourceVersion())
	u.awaitCache(obj)
	return u.client.Update(u.t.Context(), obj)
}

func spec(fields string) string {
	return `{spec: {` + fields + `}}`
}

func templateSpec(fields string) string {
	return `{spec: {template: {spec: {` + fields + `}}}}`
}

func named(name string) string {
	return `{metadata: {name: ` + name + `}}`
}

// specField returns a string of the spec, or "" if it is absent.
func specField(obj *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(obj.Object, append([]string{"spec"}, path...)...)
	return value
}

func beRefusedWith(text string) OmegaMatcher {
	return MatchError(And(ContainSubstring("is invalid"), ContainSubstring(text)))
}
