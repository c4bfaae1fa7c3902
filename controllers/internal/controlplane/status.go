package controlplane

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/migrations"
	"github.com/capaks/cluster-api-provider-aks/azure/services/lookups"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
	"github.com/capaks/cluster-api-provider-aks/azure/services/resourcehealth"
	"github.com/capaks/cluster-api-provider-aks/azure/versions"
	"github.com/capaks/cluster-api-provider-aks/controllers/internal/kubeconfig"
	"github.com/capaks/cluster-api-provider-aks/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/internal/lifecycle"
)

const (
	apiServerPort = 443
	// healthGrace is how long Azure Resource Health may take to learn of a new cluster.
	healthGrace = time.Hour
)

// publish copies what Azure shows into Kubernetes. It runs on every reconcile, whether or not that wrote to Azure,
// so a value that someone has blanked comes back.
func (s signedIn) publish(ctx context.Context, observed managedclusters.Observed) (kubeconfig.State, error) {
	if observed.Absent {
		creating := azure.Waiting(infrav1.CreatingReason, "The AKS cluster does not exist yet")
		s.SetCondition(infrav1.AvailableCondition, cmp.Or(lifecycle.MayCreate(s.session.Azure, s.session.Target), creating))
	}
	if observed.Resource == nil {
		return kubeconfig.Unchecked, nil
	}
	status := &s.controlPlane.Status
	setVersion(status, observed)
	s.reportTopologyVersion()
	setDetails(status, observed)
	if observed.State == "Creating" && observed.Host() != "" {
		s.EditLater(setEndpoint(observed.Host())) // Nobody can use it yet, so it needs no write of its own.
	}
	endpointErr := s.publishEndpoint(ctx, observed.Host())
	issuerErr := s.publishIssuer(ctx, observed.IssuerURL())

	if unusable := s.unusable(observed); unusable != nil {
		s.SetCondition(infrav1.AvailableCondition, unusable)
		if observed.Host() != "" {
			unusable = nil // Only a missing endpoint also keeps Synced false.
		}
		return kubeconfig.Unchecked, errors.Join(endpointErr, issuerErr, unusable)
	}
	// Cluster API connects once the control plane is initialized, which it must not do with someone else's kubeconfig.
	state, err := s.publisher().Publish(ctx, s.session, observed)
	if state == kubeconfig.Usable && endpointErr == nil {
		status.Ready = true
		status.Initialized = true
		status.Initialization.ControlPlaneInitialized = new(true)
		s.SetCondition(infrav1.AvailableCondition, nil)
	}
	return state, errors.Join(endpointErr, issuerErr, err)
}

// unusable returns why the cluster's API server cannot be used, or nil. A failed or running update is no such reason.
func (s signedIn) unusable(observed managedclusters.Observed) error {
	record, _ := s.session.Records.Record(s.session.Target.ID())
	wasRunning := record.Existed || s.controlPlane.Status.Initialized
	switch state := observed.State; {
	case observed.Stopped(), state == "Stopping", state == "Starting":
		return azure.Waiting(infrav1.StoppedReason,
			"The cluster is stopped. To use it, set spec.powerState to Running or, under Observe or a hold, start it in Azure")
	case state.Deleting():
		return azure.Waiting(infrav1.DeletingReason, "The cluster is being deleted in Azure")
	case state == "Creating", state != azure.Succeeded && !wasRunning:
		return azure.Waiting(infrav1.CreatingReason, "The cluster has not been provisioned yet")
	case observed.Host() == "":
		return azure.Waiting(infrav1.CreatingReason, "Azure shows no FQDN for the cluster yet")
	}
	return nil
}

// setVersion waits for Succeeded, since Azure shows the target version from the moment that an upgrade starts.
func setVersion(status *infrav1.AzureManagedControlPlaneStatus, observed managedclusters.Observed) {
	if observed.State != azure.Succeeded || observed.Version() == "" {
		return
	}
	status.Version = versions.ForKubernetes(observed.Version())
	status.Versions = []infrav1.StatusVersion{{Version: status.Version}}
	status.AutoUpgradeVersion = ""
	if observed.AutoUpgrades() {
		status.AutoUpgradeVersion = status.Version
	}
}

// setDetails copies what the cluster's own body says about it.
func setDetails(status *infrav1.AzureManagedControlPlaneStatus, observed managedclusters.Observed) {
	properties := observed.Resource.Properties
	status.Identity = observed.Identity()
	status.KubeletIdentity = observed.KubeletIdentity()
	status.SubscriptionID = azure.ParseID(ptr.Deref(observed.Resource.ID, "")).Subscription().Name()
	status.NodeResourceGroupName = ptr.Deref(properties.NodeResourceGroup, "")
	status.EntraID = new(properties.AADProfile != nil && ptr.Deref(properties.AADProfile.Managed, false))
	status.SKUName = observed.SKUName()
	status.Settings = migrations.Observed(observed.Document).Status()
	if !observed.State.Running() {
		status.PowerState = observed.PowerState()
	}
}

func endpointAt(host string) infrav1.APIEndpoint {
	return infrav1.APIEndpoint{Host: host, Port: apiServerPort}
}

func setEndpoint(host string) func(client.Object) {
	return func(object client.Object) {
		object.(*infrav1.AzureManagedControlPlane).Spec.ControlPlaneEndpoint = endpointAt(host)
	}
}

func (s *scope) publishEndpoint(ctx context.Context, host string) error {
	if host == "" {
		return nil
	}
	if s.controlPlane.Spec.ControlPlaneEndpoint != endpointAt(host) {
		if err := s.Edit(ctx, setEndpoint(host)); err != nil {
			return err
		}
	}
	// Cluster API fills in the Cluster's endpoint if that is empty, but never corrects a wrong one.
	if s.cluster.Spec.ControlPlaneEndpoint.IsZero() {
		return nil
	}
	return kube.PatchIfChanged(ctx, s.Client, s.cluster, func() {
		s.cluster.Spec.ControlPlaneEndpoint = clusterv1.APIEndpoint{Host: host, Port: apiServerPort}
	})
}

func (s *scope) publishIssuer(ctx context.Context, url string) error {
	if url == "" {
		s.controlPlane.Status.OIDCIssuerProfile = nil
		return nil
	}
	s.controlPlane.Status.OIDCIssuerProfile = &infrav1.OIDCIssuerProfileStatus{IssuerURL: url}
	return s.publisher().PublishIssuer(ctx, url)
}

// lookUpDetails adds the values that take calls of their own. They only inform, so a failure sets no condition.
func (s signedIn) lookUpDetails(ctx context.Context, observed managedclusters.Observed) {
	if !observed.Ours || observed.State != azure.Succeeded {
		return
	}
	status := &s.controlPlane.Status
	reader := lookups.Reader{Cache: &s.controller.lookups, ARM: s.session.Azure.ARM, Now: s.Clock.Now()}
	set := func(field *[]string, values []string, err error) {
		if delayed, ok := errors.AsType[*azure.DelayedError](err); ok {
			s.RequeueBy(reader.Now.Add(delayed.After))
		} else if !slices.Equal(*field, values) {
			*field = values
		}
	}
	addresses, err := reader.OutboundIPs(ctx, observed.Resource)
	set(&status.OutboundIPs, addresses, err)

	// The versions that the cluster has reached leave the list even if the look-up has to wait.
	reached := func(version string) bool { return versions.Reaches(observed.Version(), version) }
	status.AvailableUpgrades = slices.DeleteFunc(status.AvailableUpgrades, reached)
	upgrades, err := reader.AvailableUpgrades(ctx, s.session.Target, observed)
	set(&status.AvailableUpgrades, upgrades, err)
}

// reportHealth only informs. Neither an unhealthy cluster nor an unreadable report means that the spec is not applied.
func (s signedIn) reportHealth(ctx context.Context) {
	if !s.controller.ResourceHealth {
		s.RemoveCondition(infrav1.AzureResourceAvailableCondition)
		return
	}
	if !s.controlPlane.Status.Initialized {
		return
	}
	health, err := resourcehealth.Get(ctx, s.session.Azure, s.session.Target)
	if err == nil && health.State != resourcehealth.Available {
		isNew := s.Clock.Since(s.controlPlane.CreationTimestamp.Time) < healthGrace
		if health.State == resourcehealth.Unavailable || !isNew {
			err = azure.Stalled(infrav1.UnhealthyReason, "Azure Resource Health shows the cluster as %s. %s", health.State, health.Summary)
		}
	}
	s.SetCondition(infrav1.AzureResourceAvailableCondition, err)
}
