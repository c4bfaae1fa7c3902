package managedclusters

import (
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/migrations"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
)

// DeclaredSettings returns what a control plane declares of the settings that AKS migrates, with its patches and
// armProperties. It reads no Secret or ConfigMap.
func DeclaredSettings(cp *infrav1.AzureManagedControlPlane) migrations.State {
	desired, initial, err := bodies(services.Cluster{Cluster: &clusterv1.Cluster{}, ControlPlane: cp, Values: referenceNames{}})
	if err != nil {
		return TypedSettings(cp) // Nothing is sent until the error is fixed, so only the typed fields count.
	}
	return declaredSettings(desired, initial)
}

// TypedSettings is like DeclaredSettings, but ignores the patches and armProperties.
func TypedSettings(cp *infrav1.AzureManagedControlPlane) migrations.State {
	cp = cp.DeepCopy()
	cp.Spec.ASOManagedClusterPatches, cp.Spec.ARMOverrides = nil, infrav1.ARMOverrides{}
	cluster := services.Cluster{Cluster: &clusterv1.Cluster{}, ControlPlane: cp, Values: referenceNames{}}
	desired, initial, err := bodies(cluster)
	if err != nil {
		// The SSH key is not base64, which admission reports elsewhere.
		desired, _ = withPlainFields(desiredModel(cluster), cluster)
	}
	return declaredSettings(desired, initial)
}

// declaredSettings reads the settings from the desired body. It takes only the SSH key from the initial body, since no
// update carries the rest of that.
func declaredSettings(desired, initial drift.Document) migrations.State {
	state := migrations.Declared(desired)
	if key := chosenKey(drift.Merge(initial, desired)); key != "" {
		state[migrations.SSHKey] = migrations.Fingerprint(key)
	}
	return state
}

// referenceNames lets each reference stand for its value, so that two specs that name the same one compare as equal.
type referenceNames struct{}

func (referenceNames) Secret(name, key string) (string, error) {
	return "secret/" + name + "/" + key, nil
}
func (referenceNames) ConfigMap(name, key string) (string, error) {
	return "configmap/" + name + "/" + key, nil
}
