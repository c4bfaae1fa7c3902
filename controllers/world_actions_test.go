package controllers

import (
	"context"
	"encoding/json"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
)

// settledDemo starts a world in which the usual cluster is up.
func settledDemo(t *testing.T, changes ...func(*controlPlane)) *world {
	t.Helper()
	w := newWorld(t)
	w.addDemo(changes...)
	w.settle()
	return w
}

func (w *world) theCluster() *clusterv1.Cluster { return get[clusterv1.Cluster](w, name) }

func (w *world) machinePoolOf(pool string) *clusterv1.MachinePool {
	return get[clusterv1.MachinePool](w, pool)
}

// mark sets an annotation on an object; "" removes it.
func mark[T any, P objectPointer[T]](w *world, name, key, value string) {
	w.t.Helper()
	edit(w, name, func(object P) { kube.SetAnnotation(object, key, value) })
}

func (w *world) scaleTo(pool string, replicas int32) {
	w.t.Helper()
	edit(w, pool, func(mp *clusterv1.MachinePool) { mp.Spec.Replicas = &replicas })
}

func (w *world) tagDemo(key, value string) {
	w.t.Helper()
	edit(w, name, func(cp *controlPlane) { cp.Spec.AdditionalTags = kube.WithEntry(cp.Spec.AdditionalTags, key, value) })
}

// raiseTier changes a setting, which takes a PUT of the whole cluster. A tag alone takes only a PATCH.
func (w *world) raiseTier() {
	w.t.Helper()
	edit(w, name, func(cp *controlPlane) { cp.Spec.SKU = &infrav1.AKSSku{Tier: infrav1.SKUTierStandard} })
}

// actInAzure makes an ARM call as a person would.
func (w *world) actInAzure(method, id string, body any) {
	w.t.Helper()
	status, answer := w.azure.Do(method, id, body)
	w.Expect(status).To(BeNumerically("<", 300), "%v", answer)
}

func (w *world) stateInAzure(id string) any { return w.inAzure(id, "properties.provisioningState") }

func (w *world) networkID(group, network string) string {
	return w.groupID(group) + "/providers/Microsoft.Network/virtualNetworks/" + network
}

// awaitDrift lets the controllers read Azure again.
func (w *world) awaitDrift() {
	w.t.Helper()
	w.runFor(resync + resync/5)
}

func (w *world) awaitGone(objects ...client.Object) {
	w.t.Helper()
	w.until(3*resync, func() bool {
		return !slices.ContainsFunc(objects, func(object client.Object) bool {
			return w.client.Get(w.ctx, client.ObjectKeyFromObject(object), kube.EmptyLike(object)) == nil
		})
	})
}

// forceOut removes objects whatever their finalizers.
func (w *world) forceOut(objects ...client.Object) {
	w.t.Helper()
	for _, object := range objects {
		w.Expect(w.client.Get(w.ctx, client.ObjectKeyFromObject(object), object)).To(Succeed())
		w.Expect(kube.PatchIfChanged(w.ctx, w.client, object, func() { object.SetFinalizers(nil) })).To(Succeed())
		if !kube.Deleting(object) {
			w.delete(object)
		}
	}
}

// bodiesPut returns a function that lists the bodies of the PUTs to a resource from now on.
func (w *world) bodiesPut(id string) func() []drift.Document {
	from := len(w.azure.Requests())
	return func() []drift.Document {
		var bodies []drift.Document
		for _, request := range w.azure.Requests()[from:] {
			if path, _, _ := strings.Cut(request.URL, "?"); request.Method == http.MethodPut && strings.EqualFold(path, id) {
				var body drift.Document
				w.Expect(json.Unmarshal(request.Body, &body)).To(Succeed())
				bodies = append(bodies, body)
			}
		}
		return bodies
	}
}

// expectNoWriteRefused fails the test if a write was sent that Azure did not take.
func (w *world) expectNoWriteRefused() {
	w.t.Helper()
	for _, request := range w.azure.Requests() {
		if request.IsWrite() {
			w.Expect(request.Status).To(BeNumerically("<", 300), "%s %s", request.Method, request.URL)
		}
	}
}

// afterEachCall restarts the controllers, and from then on runs act when Azure has answered one of their calls.
func (w *world) afterEachCall(act func(*http.Request)) {
	w.options.Azure.Transport = watchedTransport{w.options.Azure.Transport, act}
	w.restart()
}

type watchedTransport struct {
	policy.Transporter
	act func(*http.Request)
}

func (t watchedTransport) Do(request *http.Request) (*http.Response, error) {
	defer t.act(request)
	return t.Transporter.Do(request)
}

// lagBehind makes the controllers' cache go on showing these copies of objects, until the next restart.
func (w *world) lagBehind(copies ...client.Object) {
	w.manager.Client = laggingCache{w.manager.Client, copies}
}

type laggingCache struct {
	client.Client
	copies []client.Object
}

func (c laggingCache) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	for _, old := range c.copies {
		if reflect.TypeOf(old) == reflect.TypeOf(into) && client.ObjectKeyFromObject(old) == key {
			reflect.ValueOf(into).Elem().Set(reflect.ValueOf(kube.Copy(old)).Elem())
			return nil
		}
	}
	return c.Client.Get(ctx, key, into, options...)
}
