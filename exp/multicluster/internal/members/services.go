package members

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/plan"
)

// errNameTaken needs no retry: a change to the object in the way, or a resync, brings the next pass.
var errNameTaken = errors.New("it is not imported")

// syncService brings this member's import of one Service up to date, and the status of its own export.
func (s *session) syncService(ctx context.Context, v *view, key types.NamespacedName) error {
	sources, unknown, withdrawn := v.survey(key)
	have, nameTaken := s.held(key)
	in := plan.Importer{Set: s.set.key.Name, Key: key, Exports: plan.Exports(sources), Unknown: unknown, Withdrawn: withdrawn, Have: have}

	var want plan.Objects
	if namespace := s.namespaces.get(types.NamespacedName{Name: key.Namespace}); namespace != nil && namespace.DeletionTimestamp.IsZero() {
		want = in.Want()
	}
	var blocked error
	if nameTaken != nil && want.Import != nil {
		// Our slices would send traffic into someone else's Service.
		want, blocked = plan.Objects{}, nameTaken
	}
	errs := []error{s.apply(ctx, have, want)}

	for _, source := range sources {
		if source.Cluster == s.name {
			errs = append(errs, s.exports.ensureStatus(ctx, source.Export, plan.ExportStatus(source, in.Exports, in.Incomplete())))
		}
	}
	return cmp.Or(errors.Join(errs...), blocked)
}

// cleanService takes everything about one Service out of a member that is leaving.
func (s *session) cleanService(ctx context.Context, key types.NamespacedName) error {
	have, _ := s.held(key) // Someone else's object is in nobody's way now.
	err := s.apply(ctx, have, plan.Objects{})
	if export := s.exports.get(key); export != nil && !s.shared() {
		err = errors.Join(err, s.exports.ensureStatus(ctx, export, plan.WithoutStatus(export)))
	}
	return err
}

// held returns the set's objects for a Service, and an error if someone else's has a name that they need.
func (s *session) held(key types.NamespacedName) (have plan.Objects, nameTaken error) {
	ours := func(kind string, o client.Object) bool {
		if plan.MadeBy(s.set.key.Name, o) {
			return true
		}
		nameTaken = fmt.Errorf("%w, since someone else's %s has the name %s: remove or rename that", errNameTaken, kind, o.GetName())
		return false
	}
	if found := s.imports.get(key); found != nil && ours(s.imports.kind, found) {
		have.Import = found
	}
	if found := s.services.get(types.NamespacedName{Namespace: key.Namespace, Name: plan.DerivedName(key.Name)}); found != nil && ours(s.services.kind, found) {
		have.Service = found
	}
	have.Slices = map[string]*discoveryv1.EndpointSlice{}
	for _, slice := range s.slices.byIndex(byImport, key) {
		have.Slices[slice.Name] = slice
	}
	return have, nameTaken
}

// apply goes on after a failure, so that trouble with one object does not keep readiness from arriving.
func (s *session) apply(ctx context.Context, have, want plan.Objects) error {
	service, err := s.applyService(ctx, have.Service, want.Service)
	errs := []error{err}
	if service != nil || want.Import == nil {
		errs = append(errs, s.applyImport(ctx, have.Import, want.Import, service))
	}
	// New slices come first, so that replacing one leaves no gap.
	for name, slice := range want.Slices {
		if service != nil || have.Slices[name] != nil {
			_, err := s.slices.ensure(ctx, have.Slices[name], slice)
			errs = append(errs, err)
		}
	}
	for name, slice := range have.Slices {
		if want.Slices[name] == nil {
			_, err := s.slices.ensure(ctx, slice, nil)
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// applyService returns the derived Service that exists afterwards, if any.
func (s *session) applyService(ctx context.Context, have, want *corev1.Service) (*corev1.Service, error) {
	if have != nil && want != nil && want.UID == "" {
		// The Service has to be replaced. The deletion causes the pass that creates the new one.
		want = nil
	}
	if have == nil && want != nil {
		return s.createService(ctx, want)
	}
	service, err := s.services.ensure(ctx, have, want)
	if err != nil && want != nil {
		return have, err
	}
	return service, err
}

// createService insists for three seconds on a former address, since the API server frees that a moment after it reports the deletion.
func (s *session) createService(ctx context.Context, want *corev1.Service) (service *corev1.Service, err error) {
	addressRefused := func(err error) bool {
		cause, ok := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid)
		return ok && strings.HasPrefix(cause.Field, "spec.clusterIP")
	}
	err = retry.OnError(wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Steps: 7}, addressRefused, func() error {
		service, err = s.services.ensure(ctx, nil, want)
		return err
	})
	if !addressRefused(err) {
		return service, err
	}
	want.Spec.ClusterIP = ""
	return s.services.ensure(ctx, nil, want)
}

func (s *session) applyImport(ctx context.Context, have, want *mcsv1.ServiceImport, service *corev1.Service) error {
	if want == nil {
		_, err := s.imports.ensure(ctx, have, nil)
		return err
	}
	plan.SetIPs(want, service)
	status := want.Status
	if want.Status = (mcsv1.ServiceImportStatus{}); have != nil {
		want.Status = have.Status
	}
	stored, err := s.imports.ensure(ctx, have, want)
	if err != nil {
		return err
	}
	withStatus := *stored
	withStatus.Status = status
	return s.imports.ensureStatus(ctx, stored, &withStatus)
}

// leave ends the session once the passes over the Services have left nothing of the set's.
func (s *session) leave(ctx context.Context) error {
	if err := s.syncDNS(ctx, false); err != nil {
		return err
	}
	// A pass that began before the member was to leave may still be creating something.
	s.busy.Lock()
	defer s.busy.Unlock()
	clean := s.imported().Len() == 0
	for _, key := range s.exports.keys() {
		if export := s.exports.get(key); clean && export != nil && !s.shared() {
			clean = equality.Semantic.DeepEqual(export, plan.WithoutStatus(export))
		}
	}
	if clean {
		s.end(errClean)
	} else {
		s.queue.AddAfter(clusterWide, firstRetry)
	}
	return nil
}
