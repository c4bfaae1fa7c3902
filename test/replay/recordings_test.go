package replay

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

type object = map[string]any

// recording is one file: a conversation between some client and Azure.
type recording struct {
	name      string
	Exchanges []exchange `json:"exchanges"`
}

// exchange is one request with its response. Header names are in lower case.
type exchange struct {
	Method   string            `json:"method"`
	URL      string            `json:"url"`
	Request  body              `json:"requestBody"`
	Status   int               `json:"status"`
	Headers  map[string]string `json:"headers"`
	Response body              `json:"responseBody"`
}

// body is a JSON object. Anything else that was recorded, such as a gateway's page of text, reads as nil.
type body object

func (b *body) UnmarshalJSON(data []byte) error {
	var value any
	err := json.Unmarshal(data, &value)
	*b, _ = value.(object)
	return err
}

func loadRecordings(t *testing.T) []recording {
	t.Helper()
	g := NewWithT(t)
	data := os.Getenv("SHARED_DATA")
	if data == "" {
		data = filepath.Join("..", "shared", "data")
	}
	if !filepath.IsAbs(data) {
		data = filepath.Join("..", "..", data)
	}
	folder := filepath.Join(data, "recordings")
	entries, err := os.ReadDir(folder)
	if os.IsNotExist(err) {
		t.Skipf("%s is absent: set SHARED_DATA to a folder that holds recordings", folder)
	}
	g.Expect(err).NotTo(HaveOccurred())

	var recordings []recording
	for _, entry := range entries {
		if entry.IsDir() || filepath.Ext(entry.Name()) != ".json" {
			continue
		}
		text, err := os.ReadFile(filepath.Join(folder, entry.Name()))
		g.Expect(err).NotTo(HaveOccurred())
		r := recording{name: entry.Name()}
		g.Expect(json.Unmarshal(text, &r)).To(Succeed(), "reading %s", r.name)
		recordings = append(recordings, r)
	}
	return recordings
}

// settled returns what the successful PUT at index i led to: the first Succeeded body of that resource, the PUT's own
// response included, before the resource's next write.
func (r recording) settled(i int) (object, bool) {
	put := r.Exchanges[i]
	if put.Method != http.MethodPut || !put.succeeded() {
		return nil, false
	}
	for j, e := range r.Exchanges[i:] {
		switch {
		case j > 0 && e.isWrite() && e.succeeded() && strings.EqualFold(resourceID(e.path()), put.path()):
			return nil, false
		case strings.EqualFold(e.path(), put.path()) && e.succeeded() && e.state() == "Succeeded":
			return e.Response, true
		}
	}
	return nil, false
}

// describe names the exchange at index i in a report.
func (r recording) describe(i int) string {
	e := r.Exchanges[i]
	parts := strings.Split(e.path(), "/")
	return fmt.Sprintf("%s #%d %s %.60s", r.name, i, e.Method, strings.Join(parts[max(0, len(parts)-2):], "/"))
}

func (e exchange) path() string { return pathOf(e.URL) }

// kind is the lower-cased ARM type of the resource or collection that the request names. An action, such as stop,
// counts as a collection below its resource's type.
func (e exchange) kind() string { return kindOf(e.path()) }

func (e exchange) succeeded() bool { return e.Status/100 == 2 }

func (e exchange) state() string { return text(e.Response, "properties", "provisioningState") }

func (e exchange) isWrite() bool {
	listsSecrets := e.Method == http.MethodPost && strings.HasPrefix(strings.ToLower(filepath.Base(e.path())), "list")
	return e.Method != http.MethodGet && e.Method != http.MethodHead && !listsSecrets
}

func pathOf(link string) string {
	u, err := url.Parse(link)
	if err != nil {
		return ""
	}
	return strings.TrimSuffix(u.Path, "/")
}

func kindOf(path string) string {
	parts := strings.Split(strings.ToLower(strings.Trim(path, "/")), "/")
	kind := "microsoft.resources"
	for i := 2; i < len(parts); i += 2 {
		if parts[i] == "providers" && i+1 < len(parts) {
			kind = parts[i+1]
		} else {
			kind += "/" + parts[i]
		}
	}
	return kind
}

// resourceID strips a trailing collection or action from a path.
func resourceID(path string) string {
	if strings.Count(path, "/")%2 == 1 {
		return path[:strings.LastIndex(path, "/")]
	}
	return path
}

func field(o object, path ...string) any {
	var value any = o
	for _, key := range path {
		parent, _ := value.(object)
		value = parent[key]
	}
	return value
}

func text(o object, path ...string) string {
	s, _ := field(o, path...).(string)
	return s
}

func items(o object, path ...string) []object {
	values, _ := field(o, path...).([]any)
	var out []object
	for _, value := range values {
		if item, ok := value.(object); ok {
			out = append(out, item)
		}
	}
	return out
}
