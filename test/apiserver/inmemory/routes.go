package inmemory

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
)

func (a *api) serveDiscovery(kinds []*kind) {
	var groups metav1.APIGroupList
	resources := map[string]*metav1.APIResourceList{}
	for _, k := range kinds {
		path := k.apiPath()
		if resources[path] == nil {
			version := metav1.GroupVersionForDiscovery{GroupVersion: k.GroupVersion().String(), Version: k.Version}
			resources[path] = &metav1.APIResourceList{GroupVersion: version.GroupVersion}
			a.serveConstant(path, resources[path])
			if k.Group != "" {
				group := metav1.APIGroup{Name: k.Group, Versions: []metav1.GroupVersionForDiscovery{version}, PreferredVersion: version}
				groups.Groups = append(groups.Groups, group)
			}
		}
		resource := metav1.APIResource{Name: k.plural, Kind: k.Kind, Namespaced: k.namespaced}
		resources[path].APIResources = append(resources[path].APIResources, resource)
	}
	a.serveConstant("/api", metav1.APIVersions{Versions: []string{"v1"}})
	a.serveConstant("/apis", groups)
}

func (a *api) serveConstant(path string, value any) {
	a.handle("GET "+path, func(*responseWriter, *http.Request) ([]byte, error) { return json.Marshal(value) })
}

func (a *api) serveResource(s *store) {
	path := s.apiPath() + "/" + s.plural
	if s.namespaced {
		a.handle("GET "+path, s.serveList)
		path = s.apiPath() + "/namespaces/{namespace}/" + s.plural
	}
	a.handle("GET "+path, s.serveList)
	a.handle("GET "+path+"/{name}", s.serveGet)
	patterns := []string{"POST " + path, "PUT " + path + "/{name}", "PATCH " + path + "/{name}", "DELETE " + path + "/{name}"}
	if s.hasStatus {
		patterns = append(patterns, "PUT "+path+"/{name}/status", "PATCH "+path+"/{name}/status")
	}
	for _, pattern := range patterns {
		a.handle(pattern, func(_ *responseWriter, r *http.Request) ([]byte, error) {
			w := &write{
				api: a, store: s, namespace: r.PathValue("namespace"), name: r.PathValue("name"),
				fieldManager: r.URL.Query().Get("fieldManager"), toStatus: strings.HasSuffix(pattern, "/status"),
			}
			result, err := w.serve(r)
			if err != nil {
				return nil, err
			}
			return view{metadataOnly: wantsMetadata(r)}.encode(result), nil
		})
	}
}

// handle answers with the JSON that serve returns, or with its error as a Status.
func (a *api) handle(pattern string, serve func(*responseWriter, *http.Request) ([]byte, error)) {
	a.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		body, err := serve(w.(*responseWriter), r)
		if err != nil {
			failure, ok := errors.AsType[*apierrors.StatusError](err)
			if !ok {
				failure = apierrors.NewInternalError(err)
			}
			status := failure.Status()
			status.APIVersion, status.Kind = "v1", "Status"
			body, _ = json.Marshal(status) // A Status always encodes.
			w.WriteHeader(int(status.Code))
		}
		_, _ = w.Write(body) // It goes to memory.
	})
}

func unsupported(what string) error {
	return apierrors.NewBadRequest("the in-memory API does not support " + what + ": run this test on a real API server")
}

func wantsMetadata(r *http.Request) bool {
	return strings.Contains(r.Header.Get("Accept"), "as=PartialObjectMetadata")
}

func (s *store) serveGet(_ *responseWriter, r *http.Request) ([]byte, error) {
	found, err := s.get(r.PathValue("namespace"), r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	return view{metadataOnly: wantsMetadata(r)}.encode(found), nil
}

func (s *store) serveList(w *responseWriter, r *http.Request) ([]byte, error) {
	var options metav1.ListOptions
	if err := metav1.Convert_url_Values_To_v1_ListOptions(new(r.URL.Query()), &options, nil); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	selects, err := selector(r.PathValue("namespace"), options)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	v := view{selects: selects, metadataOnly: wantsMetadata(r)}
	if options.Watch {
		w.stream, err = s.watch(r.Context(), v, options)
		return nil, err
	}

	records, version := s.list(v)
	items := make([][]byte, len(records))
	for i, found := range records {
		items[i] = v.encode(found)
	}
	apiVersion, listKind := s.GroupVersion().String(), s.Kind+"List"
	if v.metadataOnly {
		apiVersion, listKind = metav1.SchemeGroupVersion.String(), "PartialObjectMetadataList"
	}
	const format = `{"apiVersion":%q,"kind":%q,"metadata":{"resourceVersion":"%d"},"items":[%s]}`
	return fmt.Appendf(nil, format, apiVersion, listKind, version, bytes.Join(items, []byte(","))), nil
}

func selector(namespace string, options metav1.ListOptions) (func(*record) bool, error) {
	byLabel, labelErr := labels.Parse(options.LabelSelector)
	byField, fieldErr := fields.ParseSelector(options.FieldSelector)
	if err := errors.Join(labelErr, fieldErr); err != nil {
		return nil, err
	}
	for _, requirement := range byField.Requirements() {
		if requirement.Field != "metadata.name" && requirement.Field != "metadata.namespace" {
			return nil, errors.New("field label not supported: " + requirement.Field)
		}
	}
	return func(r *record) bool {
		return (namespace == "" || r.meta.Namespace == namespace) && byLabel.Matches(labels.Set(r.meta.Labels)) &&
			byField.Matches(fields.Set{"metadata.name": r.meta.Name, "metadata.namespace": r.meta.Namespace})
	}, nil
}

func (w *write) serve(r *http.Request) (*record, error) {
	patchType := types.PatchType(r.Header.Get("Content-Type"))
	if r.Method == http.MethodPatch && patchType != types.MergePatchType {
		return nil, unsupported("a patch of the type " + string(patchType))
	}
	for _, option := range []string{"dryRun", "fieldValidation"} {
		if r.URL.Query().Has(option) {
			return nil, unsupported(option)
		}
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	if r.Method == http.MethodDelete {
		var options metav1.DeleteOptions
		if err := json.Unmarshal(body, &options); err != nil {
			return nil, apierrors.NewBadRequest(err.Error())
		}
		if len(options.DryRun) > 0 {
			return nil, unsupported("dryRun")
		}
		return w.delete(options)
	}

	sent, err := parse(body)
	if err != nil {
		return nil, err
	}
	switch r.Method {
	case http.MethodPost:
		return w.create(r.Context(), sent)
	case http.MethodPut:
		return w.update(r.Context(), func(document) document { return sent })
	default:
		return w.update(r.Context(), func(stored document) document { return merged(stored, sent) })
	}
}
