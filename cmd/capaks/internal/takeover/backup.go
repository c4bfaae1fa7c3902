package takeover

import (
	"bufio"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

const backupHeader = `# Saved by capaks takeover. It holds Secrets.
# Its ASO objects are set to "skip", and each has its earlier policy in the annotation ` + prePauseAnnotation + `.
`

// backUp saves a backup and returns its path. It always writes a new file, so that a later run never replaces the backup that
// still has the ASO objects. Only the file's owner can read it, and it gets its final name once it is complete.
func (t *Takeover) backUp(ctx context.Context, s *snapshot, folder string) (string, error) {
	objects, err := s.objectsToBackUp(ctx)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return "", err
	}
	const unfinished = ".part"
	file, err := os.CreateTemp(folder, "capz-backup-"+time.Now().UTC().Format("20060102T150405Z")+"-*.yaml"+unfinished)
	if err != nil {
		return "", err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(writeObjects(file, objects), file.Sync(), file.Close()); err != nil {
		return "", err
	}
	path := strings.TrimSuffix(file.Name(), unfinished)
	return path, os.Rename(file.Name(), path)
}

func writeObjects(file *os.File, objects []unstructured.Unstructured) error {
	out := bufio.NewWriter(file)
	_, _ = out.WriteString(backupHeader) // Flush returns any error.
	for _, object := range objects {
		object := object.DeepCopy()
		object.SetManagedFields(nil)
		text, err := yaml.Marshal(object.Object)
		if err != nil {
			return err
		}
		_, _ = out.WriteString("---\n" + string(text))
	}
	return out.Flush()
}

// objectsToBackUp reads the objects as unstructured data, so that fields which we do not know are saved too.
func (s *snapshot) objectsToBackUp(ctx context.Context) ([]unstructured.Unstructured, error) {
	crds := []string{clusterCRD, "machinepools.cluster.x-k8s.io", "clusterclasses.cluster.x-k8s.io"}
	for _, crd := range s.served {
		crds = append(crds, crd.Name)
	}
	var objects []unstructured.Unstructured
	for _, crd := range crds {
		found, err := s.objectsOf(ctx, crd)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	for _, object := range s.aso {
		// An object that is restored without its owner is garbage-collected, and that must not delete its Azure resource.
		objects = append(objects, *object.withSkipPolicy())
	}
	attached, err := s.attachedTo(ctx, objects)
	if err != nil {
		return nil, err
	}
	// The control planes' CRD is the only one that the takeover changes.
	crdKind := apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")
	crd, err := s.list(ctx, crdKind, client.MatchingFields{"metadata.name": controlPlaneCRD})
	return slices.Concat(objects, attached, s.components, crd), err
}

// attachedTo returns the Secrets and ConfigMaps that the objects own, and the Secrets that the identities among them refer to.
func (s *snapshot) attachedTo(ctx context.Context, objects []unstructured.Unstructured) ([]unstructured.Unstructured, error) {
	owners, namespaces, credentials := sets.New[types.UID](), sets.New[string](), sets.New[client.ObjectKey]()
	for _, object := range objects {
		if object.GroupVersionKind().Group == clusterv1.GroupVersion.Group {
			continue // Cluster API's objects may belong to another provider, whose Secrets we must not copy.
		}
		owners.Insert(object.GetUID())
		namespaces.Insert(object.GetNamespace())
		ref, _, _ := unstructured.NestedStringMap(object.Object, "spec", "clientSecret")
		if object.GetKind() == infrav1.AzureClusterIdentityKind && ref["name"] != "" {
			for _, namespace := range []string{ref["namespace"], object.GetNamespace()} {
				credentials.Insert(client.ObjectKey{Namespace: namespace, Name: ref["name"]})
				namespaces.Insert(namespace)
			}
		}
	}
	var attached []unstructured.Unstructured
	for _, namespace := range sets.List(namespaces.Delete("")) {
		for _, kind := range []string{"Secret", "ConfigMap"} {
			found, err := s.list(ctx, corev1.SchemeGroupVersion.WithKind(kind), client.InNamespace(namespace))
			if err != nil {
				return nil, err
			}
			attached = append(attached, filter(found, func(object unstructured.Unstructured) bool {
				return credentials.Has(client.ObjectKeyFromObject(&object)) ||
					slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owners.Has(owner.UID) })
			})...)
		}
	}
	return attached, nil
}
