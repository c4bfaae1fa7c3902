//go:build e2e && linux

package traffic

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"

	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/lab/suite"
)

// conformanceParts divide the suite's 28 specs. The specs mostly wait, so the parts run side by side.
var conformanceParts = []struct {
	name    string
	specs   int
	filters []string
	// check, if there is one, runs once the specs have passed.
	check func(*testing.T)
}{
	{name: "api", specs: 17, filters: []string{"-ginkgo.label-filter", "!DNS && !Connectivity", "-ginkgo.skip", "not exported"}},
	{name: "dns", specs: 6, filters: []string{"-ginkgo.label-filter", "DNS"}},
	{name: "connectivity", specs: 2, filters: []string{"-ginkgo.label-filter", "Connectivity && !StrictPortConflict"}},
	{name: "port-conflicts", specs: 2, filters: []string{"-ginkgo.label-filter", "Connectivity && StrictPortConflict"}},
	{name: "not-exported", specs: 1, filters: []string{"-ginkgo.focus", "not exported"}, check: expectUnexportedServiceWasCalled},
}

func TestConformance(t *testing.T) {
	t.Parallel()
	s := newScenario(t)
	path, err := saveKubeconfig("conformance", map[string]*rest.Config{east.name: east.config, west.name: west.config})
	s.Expect(err).NotTo(HaveOccurred())

	for _, part := range conformanceParts {
		t.Run(part.name, func(t *testing.T) {
			t.Parallel()
			g := NewWithT(t)
			dir := filepath.Join(outputDir, "conformance", part.name)
			g.Expect(os.MkdirAll(dir, 0o755)).To(Succeed())
			var output bytes.Buffer
			passed, err := suite.Run(t.Context(), suite.Options{
				Binary: binary("mcs-conformance"), Kubeconfig: path, Contexts: []string{east.name, west.name},
				Dir: dir, Output: &output,
				// A spec may wait for minutes before it fails, so one failure ends its part.
				Flags: append([]string{"-ginkgo.fail-fast", "-ginkgo.silence-skips"}, part.filters...),
			})
			if err != nil {
				t.Fatalf("%v\n%s", err, &output)
			}
			g.Expect(passed).To(Equal(part.specs), output.String)
			if part.check != nil {
				part.check(t)
			}
			t.Logf("Passed specs: %d", passed)
		})
	}
}

// expectUnexportedServiceWasCalled makes up for a spec that ignores a failed exec, and so would pass with no kubelet at all. It checks
// that nc really ran in each member, and was told that the name of the Service does not exist.
func expectUnexportedServiceWasCalled(t *testing.T) {
	g := NewWithT(t)
	for _, m := range []*member{east, west} {
		log, err := os.ReadFile(logPath(m.execLog()))
		g.Expect(err).NotTo(HaveOccurred())
		var outputs []string
		for line := range bytes.Lines(log) {
			var record struct {
				Namespace, Output string
				Command           []string
			}
			// The log also holds the server's errors, and the line that it is writing for another part.
			if json.Unmarshal(line, &record) != nil || !strings.Contains(fmt.Sprint(record.Command), "| nc ") {
				continue
			}
			// Every other spec exports the Service before it calls it. No controller empties a deleted namespace here.
			var exports mcsv1.ServiceExportList
			g.Expect(east.List(t.Context(), &exports, client.InNamespace(record.Namespace))).To(Succeed())
			if len(exports.Items) == 0 {
				outputs = append(outputs, record.Output)
			}
		}
		g.Expect(outputs).To(ContainElement(ContainSubstring("Name or service not known")), "nc's outputs in %s", m.name)
		t.Logf("nc ran %d times in %s", len(outputs), m.name)
	}
}
