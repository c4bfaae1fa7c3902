package webhooks

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

// deleteForMoveAnnotation is clusterctl's. The package that declares it is no part of Cluster API's api module.
const deleteForMoveAnnotation = "clusterctl.cluster.x-k8s.io/delete-for-move"

func checkPoolChange(ctx context.Context, reader client.Reader, old, pool *infrav1.AzureManagedMachinePool) field.ErrorList {
	var f faults
	was, spec := &old.Spec, &pool.Spec
	f.poolClassChange(specPath, &was.AzureManagedMachinePoolClassSpec, &spec.AzureManagedMachinePoolClassSpec)
	f.unlessReplaced(spec.ReplacementStrategy, func(f *faults) {
		f.fixedOnceSet(specPath.Child("enableEncryptionAtHost"), was.EnableEncryptionAtHost, spec.EnableEncryptionAtHost)
	})
	if spec.ReplacementStrategy == infrav1.ReplacementStrategyBlueGreen {
		// The replacement is a new pool.
		f.list = append(f.list, added(checkNewPool(old), checkNewPool(pool))...)
	}
	if was.Mode == infrav1.NodePoolModeSystem && spec.Mode != was.Mode {
		switch needed, err := isNeededAsSystemPool(ctx, reader, pool); {
		case err != nil:
			f.failed(specPath.Child("mode"), err)
		case needed:
			f.invalid(specPath.Child("mode"), spec.Mode, "must stay System until Cluster %s has another System pool", clusterName(pool))
		}
	}
	return f.list
}

func checkPoolTemplateChange(ctx context.Context, old, template *infrav1.AzureManagedMachinePoolTemplate) field.ErrorList {
	if isTopologyDryRun(ctx, template) {
		return nil
	}
	var f faults
	f.poolClassChange(templatePath, &old.Spec.Template.Spec.AzureManagedMachinePoolClassSpec, &template.Spec.Template.Spec.AzureManagedMachinePoolClassSpec)
	return f.list
}

func (f *faults) poolClassChange(path *field.Path, was, spec *infrav1.AzureManagedMachinePoolClassSpec) {
	f.immutable(path.Child("name"), was.Name, spec.Name)
	f.immutable(path.Child("osType"), was.OSType, spec.OSType)
	f.unlessReplaced(spec.ReplacementStrategy, func(f *faults) { f.fixedByAKS(path, was, spec) })
}

// unlessReplaced applies rules that bind only a pool that cannot be replaced, and names that way out.
func (f *faults) unlessReplaced(strategy infrav1.ReplacementStrategy, check func(*faults)) {
	if strategy == infrav1.ReplacementStrategyBlueGreen {
		return
	}
	var found faults
	check(&found)
	for _, fault := range found.list {
		fault.Detail += ", unless replacementStrategy is BlueGreen, which replaces the pool"
	}
	f.list = append(f.list, found.list...)
}

func (f *faults) fixedByAKS(path *field.Path, was, spec *infrav1.AzureManagedMachinePoolClassSpec) {
	f.immutable(path.Child("sku"), was.SKU, spec.SKU)
	f.immutable(path.Child("osDiskSizeGB"), was.OSDiskSizeGB, spec.OSDiskSizeGB)
	f.immutable(path.Child("osDiskType"), was.OSDiskType, spec.OSDiskType)
	f.immutable(path.Child("maxPods"), was.MaxPods, spec.MaxPods)
	f.immutable(path.Child("scaleSetPriority"), was.ScaleSetPriority, spec.ScaleSetPriority)
	f.immutable(path.Child("enableUltraSSD"), was.EnableUltraSSD, spec.EnableUltraSSD)
	f.immutable(path.Child("enableNodePublicIP"), was.EnableNodePublicIP, spec.EnableNodePublicIP)
	f.immutable(path.Child("kubeletConfig"), was.KubeletConfig, spec.KubeletConfig)
	f.immutable(path.Child("kubeletDiskType"), was.KubeletDiskType, spec.KubeletDiskType)
	f.immutable(path.Child("linuxOSConfig"), was.LinuxOSConfig, spec.LinuxOSConfig)
	f.immutableName(path.Child("nodePublicIPPrefixID"), was.NodePublicIPPrefixID, spec.NodePublicIPPrefixID)
	if !sets.New(was.AvailabilityZones...).Equal(sets.New(spec.AvailabilityZones...)) {
		f.changed(path.Child("availabilityZones"), was.AvailabilityZones, spec.AvailabilityZones)
	}
	if was.SubnetName != "" {
		f.immutableName(path.Child("subnetName"), was.SubnetName, spec.SubnetName)
	}
	f.immutableName(path.Child("podSubnetName"), was.PodSubnetName, spec.PodSubnetName)
	if was.OSType == infrav1.OSTypeWindows && was.OSSKU != "" {
		f.immutableName(path.Child("osSKU"), was.OSSKU, spec.OSSKU)
	}
	f.fixedOnceSet(path.Child("enableFIPS"), was.EnableFIPS, spec.EnableFIPS)
}

// isNeededAsSystemPool reports whether the pool's cluster lives on and has no other System pool.
func isNeededAsSystemPool(ctx context.Context, reader client.Reader, pool *infrav1.AzureManagedMachinePool) (bool, error) {
	if _, moving := pool.Annotations[deleteForMoveAnnotation]; moving || clusterName(pool) == "" {
		return false, nil
	}
	cluster, err := clusterOf(ctx, reader, pool)
	if err != nil || cluster != nil && !cluster.DeletionTimestamp.IsZero() {
		return false, err
	}
	var pools infrav1.AzureManagedMachinePoolList
	if err := reader.List(ctx, &pools, client.InNamespace(pool.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: clusterName(pool)}); err != nil {
		return false, fmt.Errorf("listing the pools of Cluster %s: %w", clusterName(pool), err)
	}
	for i := range pools.Items {
		if other := &pools.Items[i]; other.Name != pool.Name && other.Spec.Mode == infrav1.NodePoolModeSystem && other.DeletionTimestamp.IsZero() {
			return false, nil
		}
	}
	return true, nil
}
