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

// installCRDs returns once the member serves both kinds. If one is deleted later, its watch fails and the next session puts it back.
func (s *session) installCRDs(ctx context.Context) error {
	for _, manifest := range [][]byte{crd.ServiceExportCRD, crd.ServiceImportCRD} {
		want := &apiextensionsv1.CustomResourceDefinition{}
		if err := yaml.Unmarshal(manifest, want); err != nil {
			return err
		}
		want.Labels[setv1.SetLabel] = s.set.key.Name
		if err := wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
			return s.installCRD(ctx, want.DeepCopy())
		}); err != nil {
			return err
		}
	}
	return nil
}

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
	case have.Labels[setv1.SetLabel] != "" && release(have).LT(release(want)) && !s.paused():
		have.Spec = want.Spec
		for _, label := range []string{crd.ReleaseVersionLabel, crd.CustomResourceDefinitionSchemaRevisionLabel} {
			have.Labels[label] = want.Labels[label]
		}
		return false, s.client.Update(ctx, have)
	case !slices.ContainsFunc(have.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return v.Served && v.Name == mcsv1.GroupVersion.Version
	}):
		return false, &failure{"IncompatibleCRD", fmt.Sprintf("Someone else's CRD %s does not serve %s: upgrade or remove it", have.Name, mcsv1.GroupVersion.Version)}
	}
	return slices.ContainsFunc(have.Status.Conditions, func(c apiextensionsv1.CustomResourceDefinitionCondition) bool {
		return c.Type == apiextensionsv1.Established && c.Status == apiextensionsv1.ConditionTrue
	}), nil
}

func release(definition *apiextensionsv1.CustomResourceDefinition) semver.Version {
	version, _ := semver.ParseTolerant(definition.Labels[crd.ReleaseVersionLabel]) // One that cannot be read counts as the oldest.
	return version
}

// removeCRDs deletes those that a ClusterSet installed, unless someone's objects would go with them.
// It asks the API server, since the caches have stopped.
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
