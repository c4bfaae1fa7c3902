package kube

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

// FindCondition returns the condition of a type, or the zero value.
func FindCondition(conditions infrav1.Conditions, conditionType string) infrav1.Condition {
	if i := indexOf(conditions, conditionType); i >= 0 {
		return conditions[i]
	}
	return infrav1.Condition{}
}

// HasCondition reports whether there is a condition of a type.
func HasCondition(conditions infrav1.Conditions, conditionType string) bool {
	return indexOf(conditions, conditionType) >= 0
}

// IsTrue reports whether the condition of a type is there and is true.
func IsTrue(conditions infrav1.Conditions, conditionType string) bool {
	return FindCondition(conditions, conditionType).Status == metav1.ConditionTrue
}

// SetCondition adds or replaces a condition. It keeps the list's order and the time of the last transition,
// so that setting the same condition again changes nothing.
func SetCondition(conditions *infrav1.Conditions, condition infrav1.Condition, now time.Time) {
	condition.LastTransitionTime = metav1.NewTime(now.Truncate(time.Second))
	i := indexOf(*conditions, condition.Type)
	if i < 0 {
		*conditions = append(*conditions, condition)
		return
	}
	if old := (*conditions)[i]; old.Status == condition.Status {
		condition.LastTransitionTime = old.LastTransitionTime
	}
	(*conditions)[i] = condition
}

// RemoveCondition removes the condition of a type, if there is one.
func RemoveCondition(conditions *infrav1.Conditions, conditionType string) {
	*conditions = slices.DeleteFunc(*conditions, func(c infrav1.Condition) bool { return c.Type == conditionType })
}

func indexOf(conditions infrav1.Conditions, conditionType string) int {
	return slices.IndexFunc(conditions, func(c infrav1.Condition) bool { return c.Type == conditionType })
}
