package webhooks

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// maxFaults bounds an answer, whose text takes quadratic time to build.
const maxFaults = 50

// validator applies a kind's checks.
type validator[T client.Object] struct {
	rules[T]
	kind schema.GroupKind
}

func (v validator[T]) ValidateCreate(ctx context.Context, obj T) (admission.Warnings, error) {
	misfits, doubts := v.checkNewFreeForm(ctx, obj)
	faults, advice := withoutWarnings(slices.Concat(v.check(ctx, obj), run(v.checkCreate, obj), misfits))
	advice = slices.Concat(advice, v.advice(ctx, obj), doubts)
	if wasStored(obj) {
		return v.verdict(obj, nil, slices.Concat(faults, advice))
	}
	return v.verdict(obj, faults, advice)
}

func (v validator[T]) ValidateUpdate(ctx context.Context, old, obj T) (admission.Warnings, error) {
	// Some defaults come from labels, so the baseline is what a change of labels alone would have given.
	baseline := clone(old)
	baseline.SetLabels(clone(obj).GetLabels())
	if v.setDefaults != nil {
		v.setDefaults(baseline)
		v.setDefaults(old)
	}
	var faults field.ErrorList
	if v.checkMetadataChange != nil {
		faults = v.checkMetadataChange(old, obj)
	}
	if equality.Semantic.DeepEqual(v.declared(baseline), v.declared(obj)) {
		return v.verdict(obj, faults, nil)
	}
	changeFaults, consequences := withoutWarnings(slices.Concat(v.checkChange(ctx, old, obj), added(v.check(ctx, baseline), v.check(ctx, obj))))
	faults = slices.Concat(faults, changeFaults)
	advice := slices.Concat(consequences, added(run(v.checkCreate, baseline), run(v.checkCreate, obj)), v.advice(ctx, obj))
	misfits, doubts := v.checkChangedFreeForm(ctx, baseline, obj)
	return v.verdict(obj, slices.Concat(faults, misfits), slices.Concat(advice, doubts))
}

func (validator[T]) ValidateDelete(context.Context, T) (admission.Warnings, error) {
	return nil, nil
}

func (v validator[T]) advice(ctx context.Context, obj T) field.ErrorList {
	if v.advise == nil {
		return nil
	}
	return v.advise(ctx, obj)
}

func (v validator[T]) verdict(obj T, faults, advice field.ErrorList) (admission.Warnings, error) {
	for _, fault := range faults {
		if fault.Type == field.ErrorTypeInternal {
			return nil, apierrors.NewInternalError(fault)
		}
	}
	if len(faults) > 0 {
		return nil, apierrors.NewInvalid(v.kind, obj.GetName(), faults[:min(len(faults), maxFaults)])
	}
	var warnings admission.Warnings
	for _, fault := range advice[:min(len(advice), maxFaults)] {
		if fault.Type == warningType {
			warnings = append(warnings, fault.Field+": "+fault.Detail)
		} else {
			warnings = append(warnings, fault.Error())
		}
	}
	return warnings, nil
}

// warningType marks what a check has to say about something that it admits.
const warningType field.ErrorType = "Warning"

func (f *faults) warn(path *field.Path, detail string) {
	f.list = append(f.list, &field.Error{Type: warningType, Field: path.String(), Detail: detail})
}

func withoutWarnings(all field.ErrorList) (faults, warnings field.ErrorList) {
	for _, entry := range all {
		if entry.Type == warningType {
			warnings = append(warnings, entry)
		} else {
			faults = append(faults, entry)
		}
	}
	return faults, warnings
}

func run[T any](check func(T) field.ErrorList, obj T) field.ErrorList {
	if check == nil {
		return nil
	}
	return check(obj)
}

// added returns the faults that were not there before, and any failure to look.
func added(before, after field.ErrorList) field.ErrorList {
	known := sets.New[string]()
	for _, fault := range before {
		known.Insert(fault.Error())
	}
	return slices.DeleteFunc(after, func(fault *field.Error) bool {
		return fault.Type != field.ErrorTypeInternal && known.Has(fault.Error())
	})
}
