package webhooks_test

import (
	"context"
	"errors"
	"time"

	. "github.com/onsi/gomega"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

var skipPlanting = admissionregistrationv1.MatchCondition{
	Name:       "not-planted",
	Expression: `request.operation != "CREATE" || !has(object.metadata.annotations) || !("planted" in object.metadata.annotations)`,
}

// plant stores an object that no webhook has seen. Its later updates go through them.
func (u *user) plant(obj *unstructured.Unstructured) *unstructured.Unstructured {
	u.t.Helper()
	obj.SetAnnotations(map[string]string{"planted": ""})
	u.Expect(u.tryCreate(obj)).To(Succeed())
	return obj
}

// allowPlanting adds skipPlanting to the match conditions of an installation, which the test server already has.
func allowPlanting(ctx context.Context) error {
	var mutating admissionregistrationv1.MutatingWebhookConfiguration
	var validating admissionregistrationv1.ValidatingWebhookConfiguration
	if err := errors.Join(
		server.Client.Get(ctx, client.ObjectKey{Name: "mutating-webhook-configuration"}, &mutating),
		server.Client.Get(ctx, client.ObjectKey{Name: "validating-webhook-configuration"}, &validating),
	); err != nil {
		return err
	}
	for i := range mutating.Webhooks {
		mutating.Webhooks[i].MatchConditions = append(mutating.Webhooks[i].MatchConditions, skipPlanting)
	}
	for i := range validating.Webhooks {
		validating.Webhooks[i].MatchConditions = append(validating.Webhooks[i].MatchConditions, skipPlanting)
	}
	if err := errors.Join(server.Client.Update(ctx, &mutating), server.Client.Update(ctx, &validating)); err != nil {
		return err
	}
	// The API server has noticed both once it neither refuses this pool nor gives it a name.
	return wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		probe := &infrav1.AzureManagedMachinePool{}
		probe.Namespace, probe.Name, probe.Annotations, probe.Spec.Mode = "default", "probe", map[string]string{"planted": ""}, infrav1.NodePoolModeUser
		return server.Client.Create(ctx, probe, client.DryRunAll) == nil && probe.Spec.Name == "", nil
	})
}
