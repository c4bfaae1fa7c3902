package docs

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

const uuid = "00000000-0000-4000-8000-000000000001"

var (
	placeholder  = regexp.MustCompile(`<[A-Za-z][\w '-]*>`)
	separator    = regexp.MustCompile(`(?m)^--- *(#.*)?$`)
	hereDocument = regexp.MustCompile(`(?ms)<<\W?EOF\b[^\n]*\n(.*?)^EOF$`)
	objectField  = regexp.MustCompile(`(?m)^\s*(apiVersion|spec):`)
)

func TestEveryExampleIsAccepted(t *testing.T) {
	c := startCluster(t)
	applied := 0
	for path, p := range readPages(t, root) {
		for _, b := range p.blocks {
			count, err := c.check(t.Context(), b)
			if err != nil {
				t.Errorf("%s:%d: %v", path, b.line, err)
			}
			applied += count
		}
	}
	t.Logf("%d objects were applied", applied)
	NewWithT(t).Expect(applied).NotTo(BeZero())

	t.Run("and a wrong one is not", func(t *testing.T) {
		const pool = "kind: AzureManagedMachinePool\n"
		for b, message := range map[block]string{
			{info: "yaml", text: pool + "spec: {nodeLabel: {a: b}}"}:                 "nodeLabel",
			{info: "yaml", text: pool + "---\n" + pool + "spec: {name: Not-A-Name}"}: "denied the request",
			{info: "yaml", text: pool + "spec: {}\nspec: {}"}:                        "already set",
			{info: "yaml", text: "spec: {}"}:                                         "name its kind",
			{info: "yaml", text: "apiVersion: example.com/v1\nkind: Other"}:          "Other",
			{info: "yaml clusterctl", text: "provider: []"}:                          "unknown field",
			{info: "yaml skip", text: pool}:                                          "fence it",
			{text: pool + "spec: {}"}:                                                "fence it",
			{info: "sh", text: "cat <<'EOF'\n" + pool + "spec: {mode: No}\nEOF\n"}:   "mode",
		} {
			NewWithT(t).Expect(c.check(t.Context(), b)).Error().To(MatchError(ContainSubstring(message)), b.text)
		}
	})
}

// check returns how many objects a block holds.
func (c *cluster) check(ctx context.Context, b block) (int, error) {
	var documents []string
	switch {
	case b.info == "yaml clusterctl":
		return 0, checkClusterctlConfig(b.text)
	case b.info == "yaml":
		documents = separator.Split(b.text, -1)
	case b.info == "text":
	case strings.HasPrefix(b.info, "yaml"), b.info == "yml", objectField.MatchString(hereDocument.ReplaceAllString(b.text, "")):
		return 0, errors.New("this would go unchecked: fence it as yaml, or as text if it is a program's output")
	default:
		for _, match := range hereDocument.FindAllStringSubmatch(b.text, -1) {
			documents = append(documents, separator.Split(match[1], -1)...)
		}
	}
	for _, document := range documents {
		if err := c.apply(ctx, document); err != nil {
			return 0, err
		}
	}
	return len(documents), nil
}

func (c *cluster) apply(ctx context.Context, document string) error {
	object, err := c.complete(placeholder.ReplaceAllString(document, uuid))
	if object == nil {
		return err
	}
	if object.GetNamespace() == "" {
		object.SetNamespace(metav1.NamespaceDefault)
	}
	if err := c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: object.GetNamespace()}}); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	body, err := object.MarshalJSON()
	if err == nil {
		err = c.Patch(ctx, object, client.RawPatch(types.ApplyPatchType, body),
			client.DryRunAll, client.FieldOwner("docs"), client.ForceOwnership, client.FieldValidation(metav1.FieldValidationStrict))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", object.GetKind(), err)
	}
	return nil
}

// complete merges a fragment, which has no apiVersion, into the templates' object of its kind. An empty document yields nil.
func (c *cluster) complete(document string) (*unstructured.Unstructured, error) {
	data, err := yaml.YAMLToJSONStrict([]byte(document))
	if err != nil || string(data) == "null" {
		return nil, err
	}
	var header metav1.TypeMeta
	if err := yaml.Unmarshal(data, &header); err != nil {
		return nil, err
	}
	if header.APIVersion == "" {
		base, found := c.bases[header.Kind]
		if !found {
			return nil, fmt.Errorf("a fragment must name its kind, and one that the templates have, not %q", header.Kind)
		}
		if data, err = jsonpatch.MergePatch(base, data); err != nil {
			return nil, err
		}
	}
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(data); err != nil {
		return nil, err
	}
	return object, nil
}

// checkClusterctlConfig expects providers in local repositories of the layout that clusterctl demands, and variables.
func checkClusterctlConfig(text string) error {
	var config struct {
		Providers []struct{ Name, Type, URL string }
	}
	variable := regexp.MustCompile(`(?m)^[A-Z][A-Z0-9_]*: .*$`)
	if err := yaml.UnmarshalStrict([]byte(variable.ReplaceAllString(text, "")), &config); err != nil {
		return err
	}
	for _, p := range config.Providers {
		sort := strings.ToLower(strings.TrimSuffix(p.Type, "Provider"))
		layout := fmt.Sprintf(`^(file://)?/.*/%[1]s-%[2]s/(latest|v[^/]+)/%[1]s-components\.yaml$`, regexp.QuoteMeta(sort), regexp.QuoteMeta(p.Name))
		if !regexp.MustCompile(layout).MatchString(p.URL) {
			return fmt.Errorf("the URL of provider %s must match %s", p.Name, layout)
		}
	}
	return nil
}
