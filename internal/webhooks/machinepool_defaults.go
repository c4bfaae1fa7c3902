package webhooks

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"regexp"
	"strings"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/fields"
)

var (
	poolNamePattern = regexp.MustCompile(`^[a-z][a-z0-9]*$`)
	notInPoolName   = regexp.MustCompile(`^[^a-z]+|[^a-z0-9]+`)
)

func defaultPool(pool *infrav1.AzureManagedMachinePool) {
	spec := &pool.Spec
	fields.Pool.SetDefaults(spec)
	setLabel(pool, infrav1.AgentPoolModeLabel, string(spec.Mode))
	// A topology's objects get random names, but its pools' own names are the same on any management cluster.
	if source := cmp.Or(topologyPoolName(pool), pool.Name); source != "" {
		setDefault(&spec.Name, poolName(source, spec.OSType))
	}
}

// defaultPoolTemplate sets a template's defaults. It leaves the name unset, or every pool of the class would share it.
func defaultPoolTemplate(template *infrav1.AzureManagedMachinePoolTemplate) {
	spec := &template.Spec.Template.Spec
	whole := infrav1.AzureManagedMachinePoolSpec{AzureManagedMachinePoolClassSpec: spec.AzureManagedMachinePoolClassSpec}
	fields.Pool.SetDefaults(&whole)
	spec.AzureManagedMachinePoolClassSpec = whole.AzureManagedMachinePoolClassSpec
	setLabel(template, infrav1.AgentPoolModeLabel, string(spec.Mode))
}

// inheritPoolName keeps a name that came from the object's own name or from a topology.
func inheritPoolName(pool, old *infrav1.AzureManagedMachinePool) {
	name := old.Spec.Name
	switch {
	case topologyPoolName(old) == "" && name != poolName(old.Name, old.Spec.OSType):
	case pool.Spec.Name == "":
		pool.Spec.Name = name
		// Without its label, the next update could not tell the name from one that the user chose.
		if label := topologyPoolName(old); label != "" && topologyPoolName(pool) == "" {
			setLabel(pool, clusterv1.ClusterTopologyMachinePoolNameLabel, label)
		}
	case name != "" && pool.Spec.Name == pool.Annotations[clusterv1.TemplateClonedFromNameAnnotation]:
		// CAPZ named a template's pool after the template, and a class may move on to a template of another name.
		pool.Spec.Name = name
	}
}

// inheritTemplatePoolName keeps the name that CAPZ gave a template.
func inheritTemplatePoolName(template, old *infrav1.AzureManagedMachinePoolTemplate) {
	if old.Spec.Template.Spec.Name == old.Name {
		setDefault(&template.Spec.Template.Spec.Name, old.Name)
	}
}

func topologyPoolName(pool *infrav1.AzureManagedMachinePool) string {
	return pool.Labels[clusterv1.ClusterTopologyMachinePoolNameLabel]
}

// poolName returns source if AKS accepts it, and otherwise its first letters and a hash of the whole.
// The result must never change between releases: it is how manifests find their pool again.
func poolName(source string, os infrav1.OSType) string {
	limit := maxPoolName(os)
	if len(source) <= limit && poolNamePattern.MatchString(source) {
		return source
	}
	const hashLength = 5
	sum := sha256.Sum256([]byte(source))
	hash := strings.ToLower(base32.HexEncoding.EncodeToString(sum[:]))[:hashLength]
	stem := cmp.Or(notInPoolName.ReplaceAllString(strings.ToLower(source), ""), "p")
	return stem[:min(len(stem), limit-hashLength)] + hash
}

func maxPoolName(os infrav1.OSType) int {
	if os == infrav1.OSTypeWindows {
		return 6
	}
	return 12
}
