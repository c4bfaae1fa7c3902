package inmemory

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/go-logr/logr"
	"github.com/google/cel-go/cel"
	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/capaks/cluster-api-provider-aks/internal/webhooks"
	"github.com/capaks/cluster-api-provider-aks/test/apiserver/internal/manifests"
)

// admissionChain calls the provider's webhooks as their configurations say, but directly rather than over TLS.
type admissionChain struct {
	mutating, validating []*hook
}

// hook is one entry of a webhook configuration.
type hook struct {
	name       string
	rules      []admissionregistrationv1.RuleWithOperations
	conditions []cel.Program
	handler    admission.Handler
}

// registry is a webhook server that only notes what is registered with it.
type registry struct {
	webhook.Server
	handlers map[string]http.Handler
}

// Register implements webhook.Server.
func (r *registry) Register(path string, handler http.Handler) { r.handlers[path] = handler }

func newAdmissionChain(set *manifests.Set, config *rest.Config, scheme *runtime.Scheme) (*admissionChain, error) {
	registered := &registry{Server: webhook.NewServer(webhook.Options{}), handlers: map[string]http.Handler{}}
	// The manager is never started. It only gives the webhooks their reader and their scheme.
	mgr, err := ctrl.NewManager(config, ctrl.Options{
		Scheme: scheme, Logger: logr.Discard(), Metrics: metricsserver.Options{BindAddress: "0"}, WebhookServer: registered,
	})
	if err != nil {
		return nil, err
	}
	if err := webhooks.Setup(mgr); err != nil {
		return nil, err
	}

	chain := &admissionChain{}
	for _, configuration := range set.Mutating {
		for _, entry := range configuration.Webhooks {
			h := &hook{name: entry.Name, rules: entry.Rules}
			err = errors.Join(err, h.connect(registered, entry.ClientConfig), h.compile(entry.MatchConditions))
			chain.mutating = append(chain.mutating, h)
		}
	}
	for _, configuration := range set.Validating {
		for _, entry := range configuration.Webhooks {
			h := &hook{name: entry.Name, rules: entry.Rules}
			err = errors.Join(err, h.connect(registered, entry.ClientConfig), h.compile(entry.MatchConditions))
			chain.validating = append(chain.validating, h)
		}
	}
	return chain, err
}

func (h *hook) connect(registered *registry, config admissionregistrationv1.WebhookClientConfig) error {
	handler, ok := registered.handlers[*config.Service.Path].(admission.Handler)
	if !ok {
		return fmt.Errorf("nothing serves the webhook %s at %s", h.name, *config.Service.Path)
	}
	h.handler = handler
	return nil
}

func (h *hook) compile(conditions []admissionregistrationv1.MatchCondition) error {
	env, err := cel.NewEnv(cel.OptionalTypes(),
		cel.Variable("object", cel.DynType), cel.Variable("oldObject", cel.DynType), cel.Variable("request", cel.DynType))
	if err != nil {
		return err
	}
	for _, condition := range conditions {
		checked, issues := env.Compile(condition.Expression)
		if issues.Err() != nil {
			return fmt.Errorf("compiling the condition %s of the webhook %s: %w", condition.Name, h.name, issues.Err())
		}
		program, err := env.Program(checked)
		if err != nil {
			return err
		}
		h.conditions = append(h.conditions, program)
	}
	return nil
}

// mutate returns the object as the mutating webhooks leave it. For a creation, old is nil.
func (c *admissionChain) mutate(ctx context.Context, w *write, old, next *object) (*object, error) {
	for _, h := range c.mutating {
		patch, err := h.call(ctx, w, old, next)
		if err != nil {
			return nil, err
		}
		if len(patch) > 0 {
			if next, err = patched(w.store.kind, next, patch); err != nil {
				return nil, fmt.Errorf("applying the patch of the webhook %s: %w", h.name, err)
			}
		}
	}
	return next, nil
}

// validate returns the first refusal of a validating webhook.
func (c *admissionChain) validate(ctx context.Context, w *write, old, next *object) error {
	for _, h := range c.validating {
		if _, err := h.call(ctx, w, old, next); err != nil {
			return err
		}
	}
	return nil
}

func patched(k *kind, o *object, patch []byte) (*object, error) {
	operations, err := jsonpatch.DecodePatch(patch)
	if err != nil {
		return nil, err
	}
	data, err := o.encode()
	if err != nil {
		return nil, err
	}
	if data, err = operations.Apply(data); err != nil {
		return nil, err
	}
	parsed, err := parse(data)
	if err != nil {
		return nil, err
	}
	return newObject(k, parsed)
}

// call returns the webhook's JSON patch, which is empty if the webhook changes nothing or is not meant for this write.
func (h *hook) call(ctx context.Context, w *write, old, next *object) ([]byte, error) {
	request := admissionv1.AdmissionRequest{
		Operation: admissionv1.Create, Kind: metav1.GroupVersionKind(w.store.GroupVersionKind), Namespace: w.namespace, Name: next.meta.Name,
	}
	if old != nil {
		request.Operation = admissionv1.Update
	}
	if !h.covers(w.store.kind, request.Operation) {
		return nil, nil
	}
	options := document{"fieldManager": w.fieldManager}
	matches, err := h.matches(document{"operation": string(request.Operation), "options": options}, old, next)
	if err != nil || !matches {
		return nil, err
	}

	if request.Options.Raw, err = json.Marshal(options); err != nil {
		return nil, err
	}
	if request.Object.Raw, err = next.encode(); err != nil {
		return nil, err
	}
	if old != nil {
		if request.OldObject.Raw, err = old.encode(); err != nil {
			return nil, err
		}
	}
	response := h.handler.Handle(ctx, admission.Request{AdmissionRequest: request})
	if !response.Allowed {
		status := *response.Result
		status.Status, status.Message = metav1.StatusFailure, fmt.Sprintf("admission webhook %q denied the request: %s", h.name, status.Message)
		return nil, &apierrors.StatusError{ErrStatus: status}
	}
	return response.Patch, nil
}

func (h *hook) covers(k *kind, operation admissionv1.Operation) bool {
	return slices.ContainsFunc(h.rules, func(rule admissionregistrationv1.RuleWithOperations) bool {
		return slices.Contains(rule.Operations, admissionregistrationv1.OperationType(operation)) &&
			slices.Contains(rule.APIGroups, k.Group) && slices.Contains(rule.Resources, k.plural)
	})
}

// matches evaluates the match conditions.
func (h *hook) matches(request document, old, next *object) (bool, error) {
	var err error
	variables := document{"request": request, "oldObject": nil}
	if variables["object"], err = next.document(); err != nil {
		return false, err
	}
	if old != nil {
		if variables["oldObject"], err = old.document(); err != nil {
			return false, err
		}
	}
	for _, condition := range h.conditions {
		result, _, err := condition.Eval(variables)
		if err != nil {
			return false, fmt.Errorf("evaluating a condition of the webhook %s: %w", h.name, err)
		}
		if result.Value() != true {
			return false, nil
		}
	}
	return true, nil
}
