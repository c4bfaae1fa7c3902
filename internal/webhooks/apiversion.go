package webhooks

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/apiversions"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/agentpools"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
	"github.com/capaks/cluster-api-provider-aks/azure/services/overrides"
)

// freeForm is the result of checking an object's patches, armProperties and armSecretProperties against its AKS API
// version. The controller makes the same check before it sends anything, so admission refuses only what it is sure of.
type freeForm struct {
	version string
	// assumed is set if the version is a guess, because the pool takes it from a control plane that cannot be read.
	assumed bool
	// advisory is set if the object causes no request as it stands. Either it only observes, or it is a template, whose
	// ClusterClass may patch both the version and the fields. An object that is cloned from a template is checked
	// again.
	advisory   bool
	violations []overrides.Violation
}

func controlPlaneFreeForm(_ context.Context, cp *infrav1.AzureManagedControlPlane) freeForm {
	form := clusterClassFreeForm(specPath, &cp.Spec.AzureManagedControlPlaneClassSpec)
	form.advisory = services.ControlPlanePolicy(cp).Observes()
	return form
}

func controlPlaneTemplateFreeForm(_ context.Context, template *infrav1.AzureManagedControlPlaneTemplate) freeForm {
	form := clusterClassFreeForm(templatePath, &template.Spec.Template.Spec.AzureManagedControlPlaneClassSpec)
	form.advisory = true
	return form
}

func clusterClassFreeForm(path *field.Path, spec *infrav1.AzureManagedControlPlaneClassSpec) freeForm {
	version := services.APIVersion(spec)
	violations := managedclusters.Overrides.Violations(path, version, spec.ASOManagedClusterPatches, spec.ARMOverrides)
	return freeForm{version: version, violations: violations}
}

func poolFreeForm(reader client.Reader) func(context.Context, *infrav1.AzureManagedMachinePool) freeForm {
	return func(ctx context.Context, pool *infrav1.AzureManagedMachinePool) freeForm {
		spec := &pool.Spec.AzureManagedMachinePoolClassSpec
		if spec.ARMProperties == nil && len(spec.ARMSecretProperties)+len(spec.ASOManagedClustersAgentPoolPatches) == 0 {
			return freeForm{}
		}
		version, cp := spec.ARMAPIVersion, visibleControlPlane(ctx, reader, pool)
		if version == "" && cp != nil {
			version = services.APIVersion(&cp.Spec.AzureManagedControlPlaneClassSpec)
		}
		form := poolClassFreeForm(specPath, version, spec)
		form.advisory = services.PoolPolicy(pool, cp).Observes()
		return form
	}
}

func poolTemplateFreeForm(_ context.Context, template *infrav1.AzureManagedMachinePoolTemplate) freeForm {
	spec := &template.Spec.Template.Spec.AzureManagedMachinePoolClassSpec
	form := poolClassFreeForm(templatePath, spec.ARMAPIVersion, spec)
	form.advisory = true
	return form
}

func poolClassFreeForm(path *field.Path, version string, spec *infrav1.AzureManagedMachinePoolClassSpec) freeForm {
	form := freeForm{version: version}
	if version == "" {
		form = freeForm{version: apiversions.Stable, assumed: true}
	}
	form.violations = agentpools.Overrides.Violations(path, form.version, spec.ASOManagedClustersAgentPoolPatches, spec.ARMOverrides)
	return form
}

func (v validator[T]) checkNewFreeForm(ctx context.Context, obj T) (refusals, warnings field.ErrorList) {
	if v.freeForm == nil {
		return nil, nil
	}
	return v.freeForm(ctx, obj).judge(func(overrides.Violation) bool { return false })
}

// checkChangedFreeForm checks an update. A field that the object already had under the same API version draws only a
// warning, even if it has moved within the spec.
func (v validator[T]) checkChangedFreeForm(ctx context.Context, old, obj T) (refusals, warnings field.ErrorList) {
	if v.freeForm == nil {
		return nil, nil
	}
	form := v.freeForm(ctx, obj)
	if len(form.violations) == 0 {
		return nil, nil
	}
	was := v.freeForm(ctx, old)
	return form.judge(func(violation overrides.Violation) bool {
		return was.version == form.version && slices.ContainsFunc(was.violations, func(earlier overrides.Violation) bool {
			return strings.EqualFold(earlier.Path, violation.Path) && (violation.Blank || !earlier.Blank)
		})
	})
}

// judge sorts the violations into refusals and warnings. A violation for which excused is true is only a warning.
func (form freeForm) judge(excused func(overrides.Violation) bool) (refusals, warnings field.ErrorList) {
	for _, violation := range form.violations {
		detail := violation.Detail()
		if form.assumed {
			detail = "unless the control plane selects another API version: " + detail
		}
		if violation.Within != "" {
			detail = violation.Within + ": " + detail
		}
		finding := field.Invalid(violation.Source, field.OmitValueType{}, detail)
		if form.assumed || form.advisory || !apiversions.Known(form.version) || excused(violation) {
			warnings = append(warnings, finding)
		} else {
			refusals = append(refusals, finding)
		}
	}
	return refusals, warnings
}
