package manifest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1" //nolint:staticcheck // CAPZ's templates are written in it.
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/core/webhooks/conversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

// kinds are those that are read. All others are passed over.
var kinds = map[schema.GroupVersionKind]reflect.Type{}

func init() {
	for version, objects := range map[schema.GroupVersion][]client.Object{
		corev1.SchemeGroupVersion:   {&corev1.Secret{}, &corev1.ConfigMap{}},
		clusterv1.GroupVersion:      {&clusterv1.Cluster{}, &clusterv1.MachinePool{}},
		clusterv1beta1.GroupVersion: {&clusterv1beta1.Cluster{}, &clusterv1beta1.MachinePool{}},
		infrav1.GroupVersion: {
			&infrav1.AzureClusterIdentity{}, &infrav1.AzureManagedCluster{}, &infrav1.AzureManagedControlPlane{}, &infrav1.AzureManagedMachinePool{},
		},
	} {
		for _, object := range objects {
			kind := reflect.TypeOf(object).Elem()
			kinds[version.WithKind(kind.Name())] = kind
		}
	}
}

// Key identifies an object.
type Key struct{ Kind, Namespace, Name string }

func (k Key) String() string { return k.Kind + " " + k.Namespace + "/" + k.Name }

// Object is one manifest.
type Object struct {
	Key
	Position Position
	// Typed is the object without defaults. Cluster API's kinds are converted to v1beta2.
	Typed client.Object
	// Document is the object as it was written, less its status.
	Document map[string]any
	// Err is set on a Secret or ConfigMap that cannot be read, which matters only if a cluster refers to it.
	Err error

	lines map[string]int
}

// At returns where a field such as spec.taints[0].key is written or, failing that, the nearest one above it.
func (o *Object) At(field string) Position {
	for ; field != ""; field = field[:max(0, strings.LastIndexAny(field, ".["))] {
		if line, ok := o.lines[field]; ok {
			return Position{o.Position.File, line}
		}
	}
	return o.Position
}

func (l *loader) parse(f file) {
	documents, err := f.documents()
	if err != nil {
		l.faults = append(l.faults, err)
	}
	for _, document := range documents {
		l.add(f.name, document, schema.GroupVersionKind{}, 0)
	}
}

// add takes an object or a list of them. implied is the kind of the items of a typed list, which need not repeat it.
func (l *loader) add(name string, node *yaml.Node, implied schema.GroupVersionKind, depth int) {
	node = resolved(node)
	d := &decoder{loader: l, file: name, lines: map[string]int{}}
	defer func() { l.faults = append(l.faults, d.faults...) }()
	if !d.spend(node, depth) || isNull(node) {
		return
	}
	if node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			l.add(name, item, implied, depth+1)
		}
		return
	}
	members := map[string]*yaml.Node{}
	for _, e := range d.entries(node, "", 0) {
		members[e.key.Value] = resolved(e.value)
	}
	text := func(key string) string { return cmp.Or(members[key], &yaml.Node{}).Value }
	apiVersion, kind := cmp.Or(text("apiVersion"), implied.GroupVersion().String()), cmp.Or(text("kind"), implied.Kind)
	gvk := schema.FromAPIVersionAndKind(apiVersion, kind)
	switch itemKind, isList := strings.CutSuffix(kind, "List"); {
	case len(d.faults) > 0:
	case apiVersion == "" || kind == "":
		d.fault(node, "", "this is no Kubernetes object, which needs both apiVersion and kind")
	case isList && members["items"] != nil:
		l.add(name, members["items"], gvk.GroupVersion().WithKind(itemKind), depth+1)
	case kinds[gvk] != nil:
		d.object(node, gvk)
	default:
		if why := mistaken(apiVersion, kind); why != "" {
			d.fault(cmp.Or(members["kind"], node), "", "%s", why)
		}
	}
}

// mistaken tells a slip in one of our kinds from an unrelated kind. Passing over a slip would plan a deletion.
func mistaken(apiVersion, kind string) string {
	if name := variable.FindStringSubmatch(apiVersion + kind); name != nil {
		return leftover(name[1])
	}
	group, _, _ := strings.Cut(apiVersion, "/")
	for _, known := range slices.SortedFunc(maps.Keys(kinds), func(a, b schema.GroupVersionKind) int { return strings.Compare(b.String(), a.String()) }) {
		related := near(group, known.Group) || kind == known.Kind && (strings.HasPrefix(kind, "Azure") || strings.HasSuffix(group, ".x-k8s.io") && group != "kind.x-k8s.io")
		if known.Group != "" && near(kind, known.Kind) && related {
			return fmt.Sprintf("there is no kind %.60q in %.60q; did you mean %s in %s?", kind, apiVersion, known.Kind, known.GroupVersion())
		}
	}
	if len(validation.IsDNS1035Label(strings.ToLower(kind))) > 0 {
		return fmt.Sprintf("%+.60q cannot be a kind, which is made of plain letters and digits", kind)
	}
	return ""
}

func (d *decoder) object(node *yaml.Node, gvk schema.GroupVersionKind) {
	d.secret = gvk.Kind == "Secret"
	document, _ := d.value(node, kinds[gvk], "", 0).(map[string]any)
	if document == nil {
		return
	}
	u := &unstructured.Unstructured{Object: document}
	u.SetGroupVersionKind(gvk)
	u.SetNamespace(cmp.Or(u.GetNamespace(), d.Namespace))
	o := &Object{Key: Key{gvk.Kind, u.GetNamespace(), u.GetName()}, Position: Position{d.file, node.Line}, Document: document, lines: d.lines}
	if len(d.faults) == 0 {
		var err error
		if o.Typed, err = decode(document, kinds[gvk]); err != nil {
			d.fault(node, "", "this %s cannot be read: %v", gvk.Kind, err)
		}
	}
	earlier := d.byKey[o.Key]
	if earlier != nil && len(d.faults) == 0 && !reflect.DeepEqual(earlier.Document, document) {
		d.fault(node, "", "%s is declared differently at %s; keep one of the two", o.Key, earlier.Position)
	}
	switch {
	case gvk.Group == "":
		cmp.Or(earlier, o).Err, d.faults = errors.Join(append(d.faults, cmp.Or(earlier, o).Err)...), nil
	case len(d.faults) > 0:
	case o.Name == "":
		d.fault(node, "metadata.name", "this %s needs a name", gvk.Kind)
	case len(validation.IsDNS1123Subdomain(o.Name)) > 0:
		// Otherwise it would show as a loose end in each object that refers to this one.
		d.faults = append(d.faults, o.At("metadata.name").Errorf("metadata.name: %+.80q must be at most 253 of a-z, 0-9, - and ., with a letter or digit at each end", o.Name))
	}
	if earlier == nil && len(d.faults) == 0 {
		d.byKey[o.Key], d.Objects = o, append(d.Objects, o)
	}
}

func decode(document map[string]any, kind reflect.Type) (client.Object, error) {
	object, _ := reflect.New(kind).Interface().(client.Object)
	data, err := json.Marshal(document)
	if err == nil {
		err = json.Unmarshal(data, object)
	}
	// Neither conversion uses its context.
	switch old := object.(type) {
	case *clusterv1beta1.Cluster:
		cluster := &clusterv1.Cluster{}
		return cluster, cmp.Or(err, conversion.ConvertClusterV1Beta1ToHub(context.Background(), old, cluster))
	case *clusterv1beta1.MachinePool:
		pool := &clusterv1.MachinePool{}
		return pool, cmp.Or(err, conversion.ConvertMachinePoolV1Beta1ToHub(context.Background(), old, pool))
	default:
		return object, err
	}
}
