package takeover

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

// These are values of the label cluster.x-k8s.io/provider.
const (
	capzLabel     = "infrastructure-azure"
	providerLabel = "infrastructure-aks"
	coreLabel     = "cluster-api"
)

const (
	clusterCRD      = "clusters.cluster.x-k8s.io"
	inventoryCRD    = "providers.clusterctl.cluster.x-k8s.io"
	controlPlaneCRD = "azuremanagedcontrolplanes.infrastructure.cluster.x-k8s.io"
)

// snapshot holds what one round has read from the management cluster.
type snapshot struct {
	*Takeover
	// crds holds the metadata of every CRD.
	crds        []metav1.PartialObjectMetadata
	deployments []appsv1.Deployment
	inventory   []unstructured.Unstructured
	// tooOld says why the installed Cluster API is unsuitable. If it is set, the fields below are not read.
	tooOld []string

	// clusters holds the Clusters that have an AzureManagedControlPlane.
	clusters      []clusterv1.Cluster
	controlPlanes []infrav1.AzureManagedControlPlane
	pools         []infrav1.AzureManagedMachinePool
	aso           []asoObject

	// served holds the CRDs that this provider takes over. It is read until the last step is complete.
	served []*apiextensionsv1.CustomResourceDefinition

	// The remaining fields are read only while CAPZ is present.

	// unserved holds one object of each kind of CAPZ's that is in use and that this provider does not serve.
	unserved []unstructured.Unstructured
	// installers holds the objects through which an operator installs CAPZ.
	installers []unstructured.Unstructured
	// components holds the objects that CAPZ's installation consists of, in the order of their removal.
	components []unstructured.Unstructured
	capzPods   []corev1.Pod
	// issuers holds the ConfigMaps with the clusters' OIDC issuer URLs.
	issuers []corev1.ConfigMap
	// credentials holds the Secrets that CAPZ has made for ASO.
	credentials []unstructured.Unstructured
}

func (t *Takeover) takeSnapshot(ctx context.Context) (*snapshot, error) {
	s := &snapshot{Takeover: t}
	// CAPZ's pods are read before the ASO objects. If the pods are gone, nothing can change an object's policy after we have
	// read it.
	for _, read := range []func(context.Context) error{
		s.readInstallation, s.readManager, s.readClusters, s.readASO, s.readKinds,
		s.readInstallers, s.readComponents, s.readIssuers, s.readCredentials,
	} {
		if err := read(ctx); err != nil {
			return nil, fmt.Errorf("reading the management cluster: %w", err)
		}
		if len(s.tooOld) > 0 {
			break
		}
	}
	return s, nil
}

// capzIsPresent reports whether CAPZ still has a Deployment or an ASO object. The takeover removes the Deployments last.
func (s *snapshot) capzIsPresent() bool {
	return len(s.deploymentsOf(capzLabel)) > 0 || slices.ContainsFunc(s.aso, asoObject.isCAPZs)
}

func (s *snapshot) deploymentsOf(provider string) []appsv1.Deployment {
	return filter(s.deployments, func(d appsv1.Deployment) bool { return d.Labels[clusterv1.ProviderNameLabel] == provider })
}

func (s *snapshot) readInstallation(ctx context.Context) (err error) {
	crds := &metav1.PartialObjectMetadataList{}
	crds.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinitionList"))
	var deployments appsv1.DeploymentList
	if err := s.listAll(ctx, crds, &deployments); err != nil {
		return err
	}
	s.crds, s.deployments = crds.Items, deployments.Items
	s.inventory, err = s.objectsOf(ctx, inventoryCRD)
	if err != nil {
		return err
	}
	clusters, err := s.definition(ctx, clusterCRD)
	s.tooOld = s.oldClusterAPI(clusters)
	return err
}

func (s *snapshot) readClusters(ctx context.Context) error {
	if s.crd(controlPlaneCRD) == nil {
		return nil
	}
	var clusters clusterv1.ClusterList
	var controlPlanes infrav1.AzureManagedControlPlaneList
	var pools infrav1.AzureManagedMachinePoolList
	err := s.listAll(ctx, &clusters, &controlPlanes, &pools)
	s.controlPlanes, s.pools = controlPlanes.Items, pools.Items
	s.clusters = filter(clusters.Items, func(c clusterv1.Cluster) bool {
		return c.Spec.ControlPlaneRef.Kind == infrav1.AzureManagedControlPlaneKind
	})
	return err
}

// clusterOf returns the Cluster of a control plane or a pool, or nil.
func (s *snapshot) clusterOf(object client.Object) *clusterv1.Cluster {
	_, isControlPlane := object.(*infrav1.AzureManagedControlPlane)
	for i := range s.clusters {
		cluster := &s.clusters[i]
		matches := cluster.Name == object.GetLabels()[clusterv1.ClusterNameLabel]
		if isControlPlane {
			matches = cluster.Spec.ControlPlaneRef.Name == object.GetName()
		}
		if matches && cluster.Namespace == object.GetNamespace() {
			return cluster
		}
	}
	return nil
}

// owners lists the objects for which CAPZ makes ASO objects.
func (s *snapshot) owners() []client.Object {
	var owners []client.Object
	for i := range s.controlPlanes {
		owners = append(owners, &s.controlPlanes[i])
	}
	for i := range s.pools {
		owners = append(owners, &s.pools[i])
	}
	return owners
}

// readKinds sorts CAPZ's CRDs into those that this provider serves and those that it does not.
func (s *snapshot) readKinds(ctx context.Context) error {
	// If CAPZ was removed by other means during a takeover, its CRDs may still lack spec.managementPolicy, so they are still
	// read.
	if !s.capzIsPresent() && !slices.ContainsFunc(s.clusters, isMarked) {
		return nil
	}
	for _, crd := range s.crds {
		if !strings.HasSuffix(crd.Name, "."+infrav1.GroupVersion.Group) || crd.Labels[clusterv1.ProviderNameLabel] != capzLabel {
			continue
		}
		definition, err := s.definition(ctx, crd.Name)
		if err != nil {
			return err
		}
		if s.Client.Scheme().Recognizes(infrav1.GroupVersion.WithKind(definition.Spec.Names.Kind)) {
			s.served = append(s.served, definition)
			continue
		}
		if !s.capzIsPresent() {
			continue
		}
		objects, err := s.objectsOf(ctx, crd.Name, client.Limit(1))
		if err != nil {
			return err
		}
		s.unserved = append(s.unserved, objects...)
	}
	return nil
}

func (s *snapshot) crd(name string) *metav1.PartialObjectMetadata {
	i := slices.IndexFunc(s.crds, func(crd metav1.PartialObjectMetadata) bool { return crd.Name == name })
	if i < 0 {
		return nil
	}
	return &s.crds[i]
}

// definition returns a whole CRD, or nil if there is none of that name.
func (s *snapshot) definition(ctx context.Context, name string) (*apiextensionsv1.CustomResourceDefinition, error) {
	listed := s.crd(name)
	if listed == nil {
		return nil, nil
	}
	if known := s.definitions[name]; known != nil && known.ResourceVersion == listed.ResourceVersion {
		return known, nil
	}
	definition := &apiextensionsv1.CustomResourceDefinition{}
	if err := s.Client.Get(ctx, client.ObjectKey{Name: name}, definition); err != nil {
		return nil, err
	}
	if s.definitions == nil {
		s.definitions = map[string]*apiextensionsv1.CustomResourceDefinition{}
	}
	s.definitions[name] = definition
	return definition, nil
}

// objectsOf lists the objects of a CRD, or none if the CRD does not exist. It asks for the storage version, which needs no
// conversion webhook.
func (s *snapshot) objectsOf(ctx context.Context, crd string, options ...client.ListOption) ([]unstructured.Unstructured, error) {
	definition, err := s.definition(ctx, crd)
	if definition == nil {
		return nil, err
	}
	kind := schema.GroupVersionKind{Group: definition.Spec.Group, Kind: definition.Spec.Names.Kind}
	for _, version := range definition.Spec.Versions {
		if version.Served && (version.Storage || kind.Version == "") {
			kind.Version = version.Name
		}
	}
	return s.list(ctx, kind, options...)
}

func (t *Takeover) list(
	ctx context.Context, kind schema.GroupVersionKind, options ...client.ListOption,
) ([]unstructured.Unstructured, error) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	err := t.Client.List(ctx, list, options...)
	return list.Items, err
}

func (t *Takeover) listAll(ctx context.Context, lists ...client.ObjectList) error {
	for _, list := range lists {
		if err := t.Client.List(ctx, list); err != nil {
			return err
		}
	}
	return nil
}

// name returns an object's kind, namespace and name, for messages.
func (t *Takeover) name(object client.Object) string {
	kind, _ := t.Client.GroupVersionKindFor(object) // The client has read the object, so it knows the kind.
	return kind.Kind + " " + strings.TrimPrefix(client.ObjectKeyFromObject(object).String(), "/")
}

func filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func isDeleting(object metav1.Object) bool { return object.GetDeletionTimestamp() != nil }
