package inmemory

import (
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
)

// object is an object on its way into a store.
type object struct {
	meta metav1.ObjectMeta
	// fields holds all but the metadata.
	fields document
}

func parse(data []byte) (document, error) {
	var parsed document
	if err := json.Unmarshal(data, &parsed); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return parsed, nil
}

// newObject normalizes a document and takes its metadata apart.
func newObject(k *kind, from document) (*object, error) {
	normal, err := k.normalize(from)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	o := &object{fields: maps.Clone(normal)}
	delete(o.fields, "metadata")
	o.fields["apiVersion"], o.fields["kind"] = k.ToAPIVersionAndKind()
	metadata, _ := normal["metadata"].(document)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(metadata, &o.meta); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	o.meta.ManagedFields = nil
	return o, nil
}

// objectOf returns a stored object, given its parsed JSON.
func objectOf(stored *record, parsed document) *object {
	o := &object{meta: *stored.meta.DeepCopy(), fields: maps.Clone(parsed)}
	delete(o.fields, "metadata")
	return o
}

func (o *object) encode() ([]byte, error) {
	whole := maps.Clone(o.fields)
	whole["metadata"] = &o.meta
	return json.Marshal(whole)
}

func (o *object) document() (document, error) {
	metadata, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&o.meta)
	whole := maps.Clone(o.fields)
	whole["metadata"] = metadata
	return whole, err
}

// takeStatus gives the object the status of another, or none if the other has none.
func (o *object) takeStatus(from *object) {
	delete(o.fields, "status")
	if status, ok := from.fields["status"]; ok {
		o.fields["status"] = status
	}
}

// merged applies a JSON merge patch (RFC 7386) and leaves the target as it is. The result shares with the target whatever
// the patch does not touch. A library would work on text, and so parse and print every object once more.
func merged(target, patch document) document {
	result := document{}
	maps.Copy(result, target)
	for key, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(result, key)
		case document:
			block, _ := result[key].(document)
			result[key] = merged(block, value)
		default:
			result[key] = value
		}
	}
	return result
}
