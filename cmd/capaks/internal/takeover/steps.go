package takeover

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

// markAnnotation is on each Cluster from the first step to the last. Its value says whether the last step unpauses the
// Cluster.
const (
	markAnnotation = "aks.infrastructure.cluster.x-k8s.io/takeover"
	markUnpause    = "unpause"
	markKeepPaused = "keep-paused"
)

// step is one part of the takeover. It is done when it has no tasks.
type step struct {
	title string
	tasks func(*snapshot) []task
	// ifStuck tells the user what to do if the step times out.
	ifStuck string
}

// task is a write that a step still has to make. If do is nil, it is something that the step waits for.
type task struct {
	subject string
	do      func(context.Context) error
}

// These constants are the indexes into steps.
const (
	pauseStep = iota
	skipStep
	recordStep
	stopStep
	deleteStep
	webhookStep
	fieldStep
	observeStep
	removeStep
	installStep
	unpauseStep
)

const (
	ifUndone  = "If something undoes the change, such as a GitOps tool, suspend that."
	ifNotGone = "If one is held by a finalizer, let its controller finish, or take the finalizer off. If something puts it back, suspend that."
)

// steps lists the steps in the only order that keeps the clusters alive. An unpaused CAPZ sets its ASO objects back to a policy
// that deletes, or creates them again, and only a running ASO removes their finalizers.
var steps = []step{
	pauseStep:  {"Pause every AKS Cluster", (*snapshot).pause, ifUndone},
	skipStep:   {"Set the ASO objects to skip", (*snapshot).skip, ifUndone},
	recordStep: {"Keep what only the ASO objects hold", (*snapshot).keepRecords, ifUndone},
	stopStep: {
		"Stop CAPZ", (*snapshot).stopCAPZ,
		"If an autoscaler or a GitOps tool scales CAPZ up again, suspend that. " +
			"Delete a pod with --force only once its node is known to be off.",
	},
	deleteStep: {
		"Delete the ASO objects, which leaves their Azure resources", (*snapshot).deleteASOObjects,
		"ASO's log says why it holds on. An object whose " + policyAnnotation + " is skip can safely have its finalizers taken off.",
	},
	webhookStep: {"Remove CAPZ's and ASO's webhooks", (*snapshot).removeWebhooks, ifNotGone},
	fieldStep:   {"Add spec.managementPolicy to the control planes' CRD", (*snapshot).addPolicyField, ifUndone},
	observeStep: {"Set every control plane to Observe", (*snapshot).observe, ifUndone},
	removeStep:  {"Remove CAPZ and ASO, but no CRD and no namespace", (*snapshot).removeComponents, ifNotGone},
	installStep: {
		"Wait for you to install this provider", (*snapshot).awaitProvider,
		"The events and logs of its pods say why it is not available.",
	},
	unpauseStep: {"Unpause the Clusters that were not paused before", (*snapshot).unpause, ifUndone},
}

// nextStep returns the index and the tasks of the first step that is not done. If all are done, the index is len(steps).
func (s *snapshot) nextStep() (int, []task) {
	for i, step := range steps {
		if tasks := step.tasks(s); len(tasks) > 0 {
			return i, tasks
		}
	}
	return len(steps), nil
}

// awaitsInstallation reports whether the takeover can go no further until the user installs this provider.
func (s *snapshot) awaitsInstallation() bool {
	i, _ := s.nextStep()
	return i == installStep && len(s.deploymentsOf(providerLabel)) == 0
}

func isMarked(cluster clusterv1.Cluster) bool { return cluster.Annotations[markAnnotation] != "" }

func (s *snapshot) pause() (tasks []task) {
	if !s.capzIsPresent() {
		return nil
	}
	for i := range s.clusters {
		tasks = append(tasks, edit(s, &s.clusters[i], func(cluster *clusterv1.Cluster) {
			if !ptr.Deref(cluster.Spec.Paused, false) {
				cluster.Spec.Paused = new(true)
				metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, markAnnotation, markUnpause)
			} else if !isMarked(*cluster) {
				metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, markAnnotation, markKeepPaused)
			}
		})...)
	}
	return tasks
}

// skip sets the ASO objects' reconcile policy to skip. CAPZ does that too when a Cluster is paused, but it overlooks objects that
// have left the spec, and gives up at the first object that does not exist yet. A CAPZ reconcile that began before the pause may
// still set a policy back. That does no harm, because nothing is deleted until CAPZ has stopped, and this step is checked again
// then.
func (s *snapshot) skip() (tasks []task) {
	for _, object := range s.aso {
		if object.isCAPZs() && object.couldDelete() {
			tasks = append(tasks, task{s.name(object.Unstructured), func(ctx context.Context) error {
				patch := client.MergeFromWithOptions(object.Unstructured, client.MergeFromWithOptimisticLock{})
				return s.Client.Patch(ctx, object.withSkipPolicy(), patch)
			}})
		}
	}
	return tasks
}

// keepRecords saves what would be lost with the ASO objects: which Azure resources CAPZ created, and the OIDC issuer ConfigMaps,
// which get the control plane as their owner.
func (s *snapshot) keepRecords() (tasks []task) {
	for _, owner := range s.owners() {
		var err error
		tasks = append(tasks, edit(s, owner, func(changed client.Object) { err = s.inherit(changed) })...)
		if err != nil {
			tasks = append(tasks, task{s.name(owner), func(context.Context) error { return err }})
		}
	}
	for i := range s.controlPlanes {
		controlPlane := &s.controlPlanes[i]
		cluster := s.clusterOf(controlPlane)
		if cluster == nil {
			continue
		}
		for j := range s.issuers {
			issuer := &s.issuers[j]
			ofCluster := issuer.Namespace == cluster.Namespace && issuer.Name == cluster.Name+issuerSuffix
			if !ofCluster || metav1.IsControlledBy(issuer, controlPlane) {
				continue
			}
			tasks = append(tasks, edit(s, client.Object(issuer), func(changed client.Object) {
				changed.SetOwnerReferences([]metav1.OwnerReference{{
					APIVersion: infrav1.GroupVersion.String(), Kind: infrav1.AzureManagedControlPlaneKind,
					Name: controlPlane.Name, UID: controlPlane.UID, Controller: new(true),
				}})
			})...)
		}
	}
	return tasks
}

// stopCAPZ scales CAPZ's Deployments to zero, and waits until their pods are gone.
func (s *snapshot) stopCAPZ() (tasks []task) {
	for _, manager := range s.managers() {
		if ptr.Deref(manager.Spec.Replicas, 1) > 0 {
			tasks = append(tasks, task{s.name(&manager), func(ctx context.Context) error {
				return s.Client.Patch(ctx, manager.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(`{"spec":{"replicas":0}}`)))
			}})
		} else if manager.Status.ObservedGeneration < manager.Generation || manager.Status.Replicas > 0 {
			tasks = append(tasks, task{subject: s.name(&manager)})
		}
	}
	for i := range s.capzPods {
		tasks = append(tasks, task{subject: s.name(&s.capzPods[i])})
	}
	return tasks
}

func (s *snapshot) deleteASOObjects() (tasks []task) {
	for _, object := range s.aso {
		if object.isCAPZs() {
			// The deletion must fail if the object has changed, because its policy may then no longer be the one that we checked.
			unchanged := client.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())}
			tasks = append(tasks, s.remove(object.Unstructured, unchanged))
		}
	}
	return tasks
}

func (s *snapshot) removeWebhooks() []task { return s.removeAll(filter(s.components, isWebhook)) }

func (s *snapshot) removeComponents() []task {
	return s.removeAll(slices.Concat(s.credentials, s.components))
}

func (s *snapshot) removeAll(objects []unstructured.Unstructured) (tasks []task) {
	for i := range objects {
		tasks = append(tasks, s.remove(&objects[i], client.Preconditions{UID: new(objects[i].GetUID())}))
	}
	return tasks
}

// remove returns the task of deleting an object, or of waiting for it if its deletion has begun.
func (s *snapshot) remove(object client.Object, only client.Preconditions) task {
	if isDeleting(object) {
		return task{subject: s.name(object)}
	}
	return task{s.name(object), func(ctx context.Context) error {
		return s.Client.Delete(ctx, object, only, client.PropagationPolicy(metav1.DeletePropagationBackground))
	}}
}

// addPolicyField adds spec.managementPolicy to CAPZ's CRD, so that Observe can be stored before this provider's controllers start.
// Installing the provider then replaces the whole schema.
func (s *snapshot) addPolicyField() (tasks []task) {
	for _, crd := range s.served {
		for i, version := range crd.Spec.Versions {
			hasSchema := version.Schema != nil && version.Schema.OpenAPIV3Schema != nil
			if crd.Name != controlPlaneCRD || version.Name != infrav1.GroupVersion.Version || !hasSchema {
				continue
			}
			if _, known := version.Schema.OpenAPIV3Schema.Properties["spec"].Properties["managementPolicy"]; known {
				continue
			}
			tasks = append(tasks, task{s.name(crd), func(ctx context.Context) error {
				patch, err := json.Marshal([]map[string]any{{
					"op":    "add",
					"path":  fmt.Sprintf("/spec/versions/%d/schema/openAPIV3Schema/properties/spec/properties/managementPolicy", i),
					"value": apiextensionsv1.JSONSchemaProps{Type: "string"},
				}})
				if err != nil {
					return err
				}
				return s.Client.Patch(ctx, crd.DeepCopy(), client.RawPatch(types.JSONPatchType, patch))
			}})
		}
	}
	return tasks
}

// observe sets each control plane's managementPolicy to Observe. It skips a cluster that has been through the last step, because
// the user may have set that one to Manage since.
func (s *snapshot) observe() (tasks []task) {
	for i := range s.controlPlanes {
		cluster := s.clusterOf(&s.controlPlanes[i])
		if s.capzIsPresent() || cluster != nil && isMarked(*cluster) {
			tasks = append(tasks, edit(s, &s.controlPlanes[i], func(controlPlane *infrav1.AzureManagedControlPlane) {
				controlPlane.Spec.ManagementPolicy = infrav1.ManagementPolicyObserve
			})...)
		}
	}
	return tasks
}

// awaitProvider keeps the Clusters paused until this provider is available. Otherwise Cluster API would rewrite a topology's
// objects while no webhook sets their defaults.
func (s *snapshot) awaitProvider() []task {
	if !slices.ContainsFunc(s.clusters, isMarked) || slices.ContainsFunc(s.deploymentsOf(providerLabel), isAvailable) {
		return nil
	}
	return []task{{subject: "the provider's Deployment"}}
}

func (s *snapshot) unpause() (tasks []task) {
	for i := range s.clusters {
		tasks = append(tasks, edit(s, &s.clusters[i], func(cluster *clusterv1.Cluster) {
			if cluster.Annotations[markAnnotation] == markUnpause {
				cluster.Spec.Paused = nil
			}
			delete(cluster.Annotations, markAnnotation)
		})...)
	}
	return tasks
}

// edit returns the task of changing an object, or no task if the change makes no difference. The patch needs no optimistic lock,
// because it holds only the change and the next round checks the result.
func edit[T client.Object](s *snapshot, object T, change func(T)) []task {
	changed, _ := object.DeepCopyObject().(T)
	change(changed)
	if equality.Semantic.DeepEqual(object, changed) {
		return nil
	}
	return []task{{s.name(object), func(ctx context.Context) error { return s.Client.Patch(ctx, changed, client.MergeFrom(object)) }}}
}

func subjectsOf(tasks []task) []string {
	subjects := make([]string, len(tasks))
	for i, task := range tasks {
		subjects[i] = task.subject
	}
	return subjects
}
