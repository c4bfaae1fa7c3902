package members

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/blang/semver/v4"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/mcs-api/config/crd"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"
	"sigs.k8s.io/yaml"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
)

// crdPollInterval is how often a new CRD is read until the API server serves it.
const crdPollInterval = 100 * time.Millisecond

// installCRDs returns once the member serves ServiceExports and ServiceImports. If a CRD is deleted later, its watch fails
// and the next session installs it again.
func (s *session) installCRDs(ctx context.Context) error {
	for _, manifest := range [][]byte{crd.ServiceExportCRD, crd.ServiceImportCRD} {
		want := &apiextensionsv1.CustomResourceDefinition{}
		if err := yaml.Unmarshal(manifest, want); err != nil {
			return err
		}
		want.Labels[setv1.SetLabel] = s.set.key.Name
		install := func(ctx context.Context) (bool, error) { return s.installCRD(ctx, want.DeepCopy()) }
		if err := wait.PollUntilContextCancel(ctx, crdPollInterval, true, install); err != nil {
			return err
		}
	}
	return nil
}

// installCRD creates a CRD, or upgrades one that a ClusterSet installed, and reports whether it is served yet.
func (s *session) installCRD(ctx context.Context, want *apiextensionsv1.CustomResourceDefinition) (served bool, err error) {
	have := &apiextensionsv1.CustomResourceDefinition{}
	err = s.client.Get(ctx, client.ObjectKeyFromObject(want), have)
	switch {
	case apierrors.IsNotFound(err) && s.paused():
		return false, &failure{"Paused", pausedMessage + ", and it lacks the CRD " + want.Name}
	case apierrors.IsNotFound(err):
		return false, client.IgnoreAlreadyExists(s.client.Create(ctx, want))
	case err != nil || !have.DeletionTimestamp.IsZero():
		return false, err
	case have.Labels[setv1.SetLabel] != "" && releaseOf(have).LT(releaseOf(want)) && !s.paused():
		have.Spec = want.Spec
		for _, label := range []string{crd.ReleaseVersionLabel, crd.CustomResourceDefinitionSchemaRevisionLabel} {
			have.Labels[label] = want.Labels[label]
		}
		return false, s.client.Update(ctx, have)
	case !slices.ContainsFunc(have.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return v.Served && v.Name == mcsv1.GroupVersion.Version
	}):
		message := fmt.Sprintf("Someone else's CRD %s does not serve %s: upgrade or remove it", have.Name, mcsv1.GroupVersion.Version)
		return false, &failure{"IncompatibleCRD", message}
	}
	return slices.ContainsFunc(have.Status.Conditions, func(c apiextensionsv1.CustomResourceDefinitionCondition) bool {
		return c.Type == apiextensionsv1.Established && c.Status == apiextensionsv1.ConditionTrue
	}), nil
}

// releaseOf returns the release of mcs-api that a CRD is from. A label that cannot be parsed counts as the oldest release.
func releaseOf(definition *apiextensionsv1.CustomResourceDefinition) semver.Version {
	version, _ := semver.ParseTolerant(definition.Labels[crd.ReleaseVersionLabel])
	return version
}

// removeCRDs deletes the CRDs that a ClusterSet installed, unless someone's objects would be deleted with them. It asks the API
// server, because the caches have stopped.
func (s *session) removeCRDs(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for _, list := range []client.ObjectList{&mcsv1.ServiceExportList{}, &mcsv1.ServiceImportList{}} {
		if err := s.client.List(ctx, list, client.Limit(1)); err != nil || meta.LenList(list) > 0 {
			return err
		}
	}
	for _, name := range []string{mcsv1.ServiceImportFullName, mcsv1.ServiceExportFullName} {
		have := &apiextensionsv1.CustomResourceDefinition{}
		err := s.client.Get(ctx, client.ObjectKey{Name: name}, have)
		if err == nil && have.Labels[setv1.SetLabel] != "" {
			err = s.client.Delete(ctx, have, client.Preconditions{UID: &have.UID})
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
