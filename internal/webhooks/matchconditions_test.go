package webhooks_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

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

// installMatchConditions keeps from the webhooks what an installation keeps from them, so that no test
// passes on a rule that would never be reached.
func installMatchConditions(ctx context.Context) error {
	conditions, err := shippedMatchConditions()
	var mutating admissionregistrationv1.MutatingWebhookConfiguration
	var validating admissionregistrationv1.ValidatingWebhookConfiguration
	if err := errors.Join(err,
		server.Client.Get(ctx, client.ObjectKey{Name: "mutating-webhook-configuration"}, &mutating),
		server.Client.Get(ctx, client.ObjectKey{Name: "validating-webhook-configuration"}, &validating),
	); err != nil {
		return err
	}
	conditions = append(conditions, skipPlanting)
	for i := range mutating.Webhooks {
		mutating.Webhooks[i].MatchConditions = conditions
	}
	for i := range validating.Webhooks {
		validating.Webhooks[i].MatchConditions = conditions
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

func shippedMatchConditions() ([]admissionregistrationv1.MatchCondition, error) {
	data, err := os.ReadFile("../../config/webhook/kustomization.yaml")
	if err != nil {
		return nil, err
	}
	var kustomization struct{ Patches []struct{ Patch string } }
	if err := yaml.Unmarshal(data, &kustomization); err != nil {
		return nil, err
	}
	for _, patch := range kustomization.Patches {
		var operations []struct {
			Value []admissionregistrationv1.MatchCondition
		}
		if strings.Contains(patch.Patch, "/matchConditions") && yaml.Unmarshal([]byte(patch.Patch), &operations) == nil {
			return operations[0].Value, nil
		}
	}
	return nil, errors.New("no patch in the webhooks' kustomization adds match conditions")
}
