package takeover

import (
	"fmt"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

// oldestClusterAPI is a minor version of Cluster API v1.
const oldestClusterAPI = 14

// checks returns none once CAPZ has gone: what is left to do then can harm nothing.
func (s *survey) checks() []Check {
	checks := []Check{newCheck(fmt.Sprintf("Cluster API is v1.%d or newer", oldestClusterAPI), s.tooOld, "Upgrade it first, with 'clusterctl upgrade apply'")}
	if len(s.tooOld) > 0 {
		return checks
	}
	if !s.underCAPZ() {
		return []Check{}
	}
	return append(checks,
		newCheck("No installer would put CAPZ back", s.reinstallers(),
			"Make it let go of CAPZ WITHOUT pruning or uninstalling, since deleting CAPZ's CRDs deletes clusters. Then remove its marks"),
		newCheck("CAPZ manages only what this provider serves", s.unservedKinds(),
			"Move those objects to another management cluster, or delete them along with what they stand for in Azure"),
		s.foreignASOObjects(),
		newCheck("No cluster or pool is being deleted", s.deletions(),
			"Let CAPZ finish that first, which it does only while it runs and the Cluster is not paused"),
		newCheck("No ASO object could still delete its resource", s.dangers(),
			"Annotate each with "+policyAnnotation+"=skip"),
		newCheck("ASO runs, to let go of its objects", s.absentASO(),
			"Start it, or install CAPZ again"),
	)
}

func (s *survey) oldClusterAPI(clusters *apiextensionsv1.CustomResourceDefinition) []string {
	text := s.versionOf(coreLabel)
	switch version, err := semver.ParseTolerant(text); {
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

func (s *survey) unservedKinds() []string {
	var problems []string
	for i := range s.unserved {
		problems = append(problems, fmt.Sprintf("the kind %s is in use, as by %s", s.unserved[i].GetKind(), s.name(&s.unserved[i])))
	}
	for _, crd := range s.served {
		// The API server would refuse our CRD, after CAPZ has gone.
		if old := where(crd.Status.StoredVersions, func(v string) bool { return v != infrav1.GroupVersion.Version }); len(old) > 0 {
			problems = append(problems, fmt.Sprintf("the CRD %s has %s in status.storedVersions; migrate its objects and take that off", crd.Name, strings.Join(old, ", ")))
		}
	}
	return problems
}

// foreignASOObjects advises a deletion only once none can harm: an owner may set a policy back, and an object takes
// those below it along, each under its own policy.
func (s *survey) foreignASOObjects() Check {
	var owned, dangerous, harmless []string
	for _, object := range s.aso {
		switch name, owner := s.name(object.Unstructured), metav1.GetControllerOf(object); {
		case object.isCAPZs():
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
		remedy = "Delete none of them yet, since an owner can set its objects back to deleting. First move the owners to another management cluster"
	} else if len(dangerous) > 0 {
		remedy = "Delete none of them yet, since each takes those below it along. Annotate all with " + policyAnnotation + "=skip, in their manifests too, and run this again"
	}
	return newCheck("Every ASO object is CAPZ's, for an AKS cluster", slices.Concat(owned, dangerous, harmless), "ASO is removed with CAPZ. "+remedy)
}

func (s *survey) deletions() []string {
	// By then CAPZ has nothing left to delete with. The deletion ends under Observe, which leaves Azure alone.
	if len(s.aso) == 0 && !s.capzRuns() {
		return nil
	}
	objects := s.owners()
	for i := range s.clusters {
		objects = append(objects, &s.clusters[i])
	}
	var problems []string
	for _, object := range objects {
		if deleting(object) {
			problems = append(problems, s.name(object)+" is being deleted")
		}
	}
	return problems
}

// dangers lists the ASO objects that could delete, and that pausing will not put right.
func (s *survey) dangers() []string {
	var problems []string
	for _, object := range s.aso {
		if !object.isCAPZs() || !object.couldDelete() {
			continue
		}
		if why := s.staysDangerous(object); why != "" {
			problems = append(problems, s.name(object.Unstructured)+" could delete, and "+why)
		}
	}
	return problems
}

func (s *survey) staysDangerous(object asoObject) string {
	switch {
	case deleting(object):
		return "is being deleted"
	case object.owner == nil || s.clusterOf(object.owner) == nil:
		return "belongs to no Cluster that could be paused"
	case object.isDroppedEndpoint():
		return "pausing overlooks it, since it has left the spec"
	case !s.capzRuns():
		return "CAPZ is not running to change that"
	case ptr.Deref(s.clusterOf(object.owner).Spec.Paused, false) && !blocksMove(object.owner):
		return "pausing has not changed that"
	}
	return ""
}

func (s *survey) capzRuns() bool { return slices.ContainsFunc(s.managers(), runs) }

// blocksMove holds until CAPZ has seen the pause and set the policies of the object's ASO objects.
func blocksMove(object client.Object) bool {
	_, blocks := object.GetAnnotations()[clusterctlv1.BlockMoveAnnotation]
	return blocks
}

func (s *survey) absentASO() []string {
	if len(s.aso) == 0 || slices.ContainsFunc(s.deployments, func(d appsv1.Deployment) bool { return isASO(d) && runs(d) }) {
		return nil
	}
	return []string{fmt.Sprintf("no Deployment of ASO is available, and it has finalizers on %d objects", len(s.aso))}
}
