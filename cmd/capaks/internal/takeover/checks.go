package takeover

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

// oldestClusterAPI is the oldest minor version of Cluster API v1 that this provider works with.
const oldestClusterAPI = 14

// checks runs the checks that must pass before any step. It returns none once CAPZ is gone, because the remaining steps can harm
// nothing.
func (s *snapshot) checks() []Check {
	checks := []Check{newCheck(fmt.Sprintf("Cluster API is v1.%d or newer", oldestClusterAPI), s.tooOld,
		"Upgrade it first: 'clusterctl upgrade plan' prints the command")}
	if len(s.tooOld) > 0 {
		return checks
	}
	if !s.capzIsPresent() {
		return []Check{}
	}
	return append(checks,
		newCheck("No installer would put CAPZ back", s.reinstallers(),
			"Make it let go of CAPZ WITHOUT pruning or uninstalling, since deleting CAPZ's CRDs deletes clusters. Then remove its marks. "+
				"For an object that installs CAPZ: stop its operator, take its finalizers off, and delete it with --cascade=orphan"),
		newCheck("CAPZ manages only what this provider serves", s.unservedKinds(),
			"Move those objects to another management cluster, or delete them along with what they stand for in Azure"),
		s.storedVersions(),
		s.patchedFields(),
		s.foreignASOObjects(),
		newCheck("No cluster or pool is being deleted", s.deletions(),
			"Let CAPZ finish that first, which it does only while it runs and the Cluster is not paused"),
		s.pendingASODeletions(),
		s.capzAdmitsRecords(),
		s.running("ASO runs, to let go of its objects", s.absentASO(), filter(s.deployments, isASO)),
	)
}

// oldClusterAPI says why the installed Cluster API is unsuitable, if it is. clusters is the CRD of Clusters, or nil.
func (s *snapshot) oldClusterAPI(clusters *apiextensionsv1.CustomResourceDefinition) []string {
	text := s.versionOf(coreLabel)
	version, err := semver.ParseTolerant(text)
	switch {
	case clusters == nil:
		return []string{"Cluster API is not installed here; check --kubeconfig and --context"}
	case err == nil && version.Major <= 1 && (version.Major == 0 || version.Minor < oldestClusterAPI):
		return []string{"Cluster API is " + text}
	case !apihelpers.HasServedCRDVersion(clusters, clusterv1.GroupVersion.Version):
		return []string{"Cluster API does not serve " + clusterv1.GroupVersion.String()}
	case err != nil:
		return []string{"neither clusterctl's inventory nor the tag of its manager's image shows Cluster API's version"}
	}
	return nil
}

func (s *snapshot) unservedKinds() []string {
	var problems []string
	for i := range s.unserved {
		problems = append(problems, fmt.Sprintf("the kind %s is in use, as by %s", s.unserved[i].GetKind(), s.name(&s.unserved[i])))
	}
	return problems
}

// storedVersions checks that no CRD lists an old storage version. The API server would refuse this provider's CRD otherwise, and
// that would show only after CAPZ is gone.
func (s *snapshot) storedVersions() Check {
	var problems, commands []string
	for _, crd := range s.served {
		old := filter(crd.Status.StoredVersions, func(v string) bool { return v != infrav1.GroupVersion.Version })
		if len(old) > 0 {
			problems = append(problems, fmt.Sprintf("the CRD %s has %s in status.storedVersions", crd.Name, strings.Join(old, ", ")))
			commands = append(commands, s.migrateStorageCommand(crd.Name))
		}
	}
	return newCheck("CAPZ's objects are stored as "+infrav1.GroupVersion.Version, problems,
		"Store its objects again as they are, and take the old version off", commands...)
}

// migrateStorageCommand returns a shell command that rewrites every object of a CRD and, only if that succeeds, drops the
// old versions from the CRD's status. It tests for objects first, because kubectl replace fails on an empty list.
func (s *snapshot) migrateStorageCommand(crd string) string {
	list := func(format string) string { return s.kubectl("get", crd, "--all-namespaces", "-o", format) }
	replace := s.kubectl("replace", "-f", "-")
	patch := `{"status":{"storedVersions":["` + infrav1.GroupVersion.Version + `"]}}`
	dropOld := s.kubectl("patch", "crd", crd, "--subresource=status", "--type=merge", "-p", patch)
	return fmt.Sprintf(`found=$(%s) && { [ -z "$found" ] || %s | %s; } && %s`, list("name"), list("json"), replace, dropOld)
}

// foreignASOObjects checks that every ASO object belongs to one of CAPZ's AKS clusters. It advises deleting the others only when
// none of them can delete an Azure resource: an owner may set a policy back, and deleting an object also deletes its children,
// each under its own policy.
func (s *snapshot) foreignASOObjects() Check {
	var owned, dangerous, harmless []string
	for _, object := range s.aso {
		name, owner := s.name(object.Unstructured), metav1.GetControllerOf(object)
		switch {
		case object.isCAPZs():
			continue
		case owner != nil:
			owned = append(owned, fmt.Sprintf("%s belongs to the %s %s", name, owner.Kind, owner.Name))
		case object.couldDelete():
			dangerous = append(dangerous, name+" belongs to no control plane or pool, and could delete its resource")
		default:
			harmless = append(harmless, name+" belongs to no control plane or pool")
		}
	}
	remedy := "None can delete its Azure resource now, so you may delete them"
	if len(owned) > 0 {
		remedy = "Delete none of them yet, since an owner can set its objects back to deleting. " +
			"First move the owners to another management cluster"
	} else if len(dangerous) > 0 {
		remedy = "Delete none of them yet, since each takes those below it along. " +
			"Annotate all with " + policyAnnotation + "=skip, in their manifests too, and run this again"
	}
	return newCheck("Every ASO object is CAPZ's, for an AKS cluster", slices.Concat(owned, dangerous, harmless),
		"ASO is removed with CAPZ. "+remedy)
}

// deletions lists the Clusters, control planes and pools whose deletion CAPZ has to finish first.
func (s *snapshot) deletions() []string {
	// CAPZ must not be started again once it is partly removed. The deletion then ends under Observe, which leaves Azure alone.
	if !s.capzRuns() && !s.capzIsIntact() {
		return nil
	}
	var problems []string
	for _, object := range s.beingDeleted() {
		problem := s.name(object) + " is being deleted"
		// CAPZ does not set the policies back before it deletes.
		if slices.ContainsFunc(s.aso, func(o asoObject) bool { return s.belongsTo(o, object) && o.wasManaged() && !o.couldDelete() }) {
			problem += ", and a pause has set its ASO objects to skip, so that CAPZ will leave their resources in Azure for you to delete"
		}
		problems = append(problems, problem)
	}
	return problems
}

func (s *snapshot) beingDeleted() []client.Object {
	objects := s.owners()
	for i := range s.clusters {
		objects = append(objects, &s.clusters[i])
	}
	return filter(objects, func(object client.Object) bool { return isDeleting(object) })
}

// belongsTo reports whether an ASO object belongs to the given pool, control plane or Cluster.
func (s *snapshot) belongsTo(object asoObject, owner client.Object) bool {
	if object.owner == nil {
		return false
	}
	cluster := s.clusterOf(object.owner)
	return object.owner.GetUID() == owner.GetUID() || cluster != nil && cluster.UID == owner.GetUID()
}

// pendingASODeletions checks for ASO objects that could delete their Azure resource and that pausing a Cluster does not protect.
// Only the user knows whether those resources should go.
func (s *snapshot) pendingASODeletions() Check {
	var problems, commands []string
	for _, object := range s.aso {
		why := "is being deleted"
		switch {
		case !object.isCAPZs() || !object.couldDelete():
			continue
		case isDeleting(object):
			// The default reason applies.
		case object.owner == nil || s.clusterOf(object.owner) == nil:
			why = "belongs to no Cluster that could be paused"
		default:
			continue
		}
		problems = append(problems, s.name(object.Unstructured)+" could delete, and "+why)
		commands = append(commands, s.annotateCommand(object, policyAnnotation+"=skip"))
	}
	return newCheck("No ASO object is about to delete its resource", problems,
		"Let a deletion finish, or keep what Azure still has", commands...)
}

// running returns a check that some Deployments are available. Its remedy depends on whether they are scaled to zero.
func (s *snapshot) running(name string, problems []string, deployments []appsv1.Deployment) Check {
	if commands := s.startCommands(deployments); len(commands) > 0 {
		return newCheck(name, problems, "Start it, and wait until it is available", commands...)
	}
	return newCheck(name, problems, "Find out from its pods why it is not available, or install CAPZ again if it has gone")
}

func (s *snapshot) capzRuns() bool { return slices.ContainsFunc(s.managers(), isAvailable) }

func (s *snapshot) capzAdmitsRecords() Check {
	const name = "CAPZ runs, to admit the records on its objects"
	if slices.ContainsFunc(s.aso, asoObject.isDetaching) {
		return newCheck(name, s.absentCAPZ(),
			"Do not start it yet: it could set ASO objects that are being deleted back to deleting their resources. "+
				"Run this again once ASO has let them go")
	}
	return s.running(name, s.absentCAPZ(), s.managers())
}

// absentCAPZ reports a problem if CAPZ is unavailable while its webhooks still have to admit a change to a control plane or a
// pool.
func (s *snapshot) absentCAPZ() []string {
	if s.capzRuns() || !slices.ContainsFunc(s.components, isWebhook) {
		return nil
	}
	var names []string
	for _, owner := range s.owners() {
		changed := owner.DeepCopyObject().(client.Object)
		if s.inherit(changed) == nil && !maps.Equal(changed.GetAnnotations(), owner.GetAnnotations()) {
			names = append(names, s.name(changed))
		}
	}
	if len(names) == 0 {
		return nil
	}
	return []string{"no Deployment of CAPZ is available, and its webhooks must admit a change to " + abbreviate(names)}
}

// absentASO reports a problem if ASO is unavailable while it still has finalizers to remove.
func (s *snapshot) absentASO() []string {
	if len(s.aso) == 0 || slices.ContainsFunc(s.deployments, func(d appsv1.Deployment) bool { return isASO(d) && isAvailable(d) }) {
		return nil
	}
	return []string{fmt.Sprintf("no Deployment of ASO is available, and it has finalizers on %d objects", len(s.aso))}
}
