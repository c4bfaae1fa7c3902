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

// errNameTaken is not retried. The Service is reconciled again when the object in the way changes, or at the next resync.
var errNameTaken = errors.New("it is not imported")

// addressBackoff spreads the attempts to reuse a cluster IP over about three seconds.
var addressBackoff = wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Steps: 7}

// syncService brings this member's import of one Service up to date, and the status of its own export.
func (s *session) syncService(ctx context.Context, membership plan.Membership, key types.NamespacedName) error {
	have, nameTaken := s.ownedObjects(key)
	in := plan.Importer{
		Set:       s.set.key.Name,
		Key:       key,
		Cluster:   s.name,
		PodRanges: membership.PodRanges,
		Offers:    s.set.group.Offers(key),
		Have:      have,
	}

	var want plan.Objects
	namespace := s.namespaces.get(types.NamespacedName{Name: key.Namespace})
	if namespace != nil && namespace.DeletionTimestamp.IsZero() {
		want = in.Want()
	}
	var blocked error
	if nameTaken != nil && want.Import != nil {
		// Our slices would send traffic into someone else's Service.
		want, blocked = plan.Objects{}, nameTaken
	}
	errs := []error{s.apply(ctx, have, want)}

	if source := s.source(key, membership); source.Export != nil && !membership.NetworkUnknown {
		errs = append(errs, s.exports.ensureStatus(ctx, source.Export, in.ExportStatus(source, s.set.group.Verdicts(key))))
	}
	return cmp.Or(errors.Join(errs...), blocked)
}

// cleanService removes one Service's import, and its export's conditions, from a member that is leaving.
func (s *session) cleanService(ctx context.Context, key types.NamespacedName) error {
	have, _ := s.ownedObjects(key) // A name that someone else has taken does not matter to a member that imports nothing.
	err := s.apply(ctx, have, plan.Objects{})
	if export := s.exports.get(key); export != nil && !s.shared() {
		err = errors.Join(err, s.exports.ensureStatus(ctx, export, plan.WithoutStatus(export)))
	}
	return err
}

// ownedObjects returns the objects that the set has made for a Service. The error says that someone else's object has a name that
// the set needs.
func (s *session) ownedObjects(key types.NamespacedName) (have plan.Objects, nameTaken error) {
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
	derivedKey := types.NamespacedName{Namespace: key.Namespace, Name: plan.DerivedName(key.Name)}
	if found := s.services.get(derivedKey); found != nil && ours(s.services.kind, found) {
		have.Service = found
	}
	have.Slices = map[string]*discoveryv1.EndpointSlice{}
	for _, slice := range s.slices.byIndex(byImport, key) {
		have.Slices[slice.Name] = slice
	}
	return have, nameTaken
}

// apply writes a Service's objects. It continues after a failure, so that trouble with one object does not hold up changes of
// readiness.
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

// applyService writes the derived Service, and returns the one that exists afterwards, if any.
func (s *session) applyService(ctx context.Context, have, want *corev1.Service) (*corev1.Service, error) {
	if have != nil && want != nil && want.UID == "" {
		// The Service has to be replaced. Its deletion causes the reconcile that creates the new one.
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

// createService creates the derived Service. If it asks for the address of a deleted one, it retries before it settles for a new
// address, because the API server frees an address only a moment after it reports the deletion.
func (s *session) createService(ctx context.Context, want *corev1.Service) (service *corev1.Service, err error) {
	addressRefused := func(err error) bool {
		cause, ok := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid)
		return ok && strings.HasPrefix(cause.Field, "spec.clusterIP")
	}
	err = retry.OnError(addressBackoff, addressRefused, func() error {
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
	// The status is a subresource, so the first write must not see a difference in it.
	want.Status = mcsv1.ServiceImportStatus{}
	if have != nil {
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

// leave removes the DNS objects from a leaving member, and ends the session once none of the set's objects is left.
func (s *session) leave(ctx context.Context) error {
	if err := s.syncDNS(ctx, false); err != nil {
		return err
	}
	// A reconcile that began before the member started leaving may still be creating something, so we wait for it.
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
