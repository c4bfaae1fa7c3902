package async

import (
	"strings"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// Unchangeable returns a StalledError for declared values that differ from Azure's and that no update can change. It
// returns nil if there are none.
func Unchangeable(id azure.ID, differences []drift.Difference) error {
	if len(differences) == 0 {
		return nil
	}
	return azure.Stalled(infrav1.ImmutableFieldReason, "Azure cannot change these fields of %s: %s. Declare what Azure has%s",
		id.Short(), describe(differences, drift.Difference.String), immutableFieldAdvice(id))
}

// immutableFieldAdvice says what to do if the webhook refuses the edit that would declare Azure's value.
func immutableFieldAdvice(id azure.ID) string {
	const refused = ". Where that edit is refused, "
	switch {
	case id.IsA("managedClusters"):
		return refused + "set spec.deletionPolicy: Orphan on the control plane and its pools, " +
			"delete the Cluster, and apply it again with Azure's values"
	case id.IsA("agentPools"):
		return refused + "set spec.deletionPolicy: Orphan on the pool, " +
			"delete its MachinePool, and apply both again with Azure's values"
	case id.IsA("extensions"):
		return refused + "remove the entry from spec.extensions, which uninstalls the extension, and add it again"
	default:
		return ""
	}
}

func ignoredError(id azure.ID, differences []drift.Difference) error {
	if len(differences) == 0 {
		return nil
	}
	return azure.Stalled(infrav1.FieldNotAppliedReason,
		"Azure accepted repeated writes to %s but did not keep these values: %s. They are sent again at long intervals. "+
			"Declare what Azure has, or change the annotation %s to send them now",
		id.Short(), describe(differences, drift.Difference.String), infrav1.RetryAnnotation)
}

func keptError(id azure.ID, differences []drift.Difference) error {
	if len(differences) == 0 {
		return nil
	}
	return azure.Stalled(infrav1.FieldNotAppliedReason,
		"Azure keeps these values of %s, which are no longer declared and which the provider cannot reset: %s. "+
			"Declare each again: as it is to accept it, or with the value that you want",
		id.Short(), describe(differences, drift.Difference.Found))
}

func describe(differences []drift.Difference, show func(drift.Difference) string) string {
	texts := make([]string, len(differences))
	for i, difference := range differences {
		texts[i] = show(difference)
	}
	return strings.Join(texts, "; ")
}
