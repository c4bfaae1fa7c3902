package controllers

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

// findCondition returns the condition of a type, or the zero value.
func findCondition(conditions infrav1.Conditions, conditionType string) infrav1.Condition {
	if i := indexOf(conditions, conditionType); i >= 0 {
		return conditions[i]
	}
	return infrav1.Condition{}
}

func isTrue(conditions infrav1.Conditions, conditionType string) bool {
	return findCondition(conditions, conditionType).Status == metav1.ConditionTrue
}

func indexOf(conditions infrav1.Conditions, conditionType string) int {
	return slices.IndexFunc(conditions, func(c infrav1.Condition) bool { return c.Type == conditionType })
}

// setCondition keeps the list's order and the time of the last transition, so that setting the same again changes nothing.
func setCondition(conditions *infrav1.Conditions, condition infrav1.Condition, now time.Time) {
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

func removeCondition(conditions *infrav1.Conditions, conditionType string) {
	*conditions = slices.DeleteFunc(*conditions, func(c infrav1.Condition) bool { return c.Type == conditionType })
}

// repairConditions gives a reason to the true conditions that CAPZ stored without one.
func repairConditions(conditions infrav1.Conditions) {
	for i := range conditions {
		if conditions[i].Reason == "" && conditions[i].Status == metav1.ConditionTrue {
			conditions[i].Reason = infrav1.SucceededReason
		}
	}
}

// readyCondition is the first of Synced and Available that is not true.
func readyCondition(conditions infrav1.Conditions) infrav1.Condition {
	ready := findCondition(conditions, infrav1.SyncedCondition)
	if ready.Status == metav1.ConditionTrue {
		ready = findCondition(conditions, infrav1.AvailableCondition)
	}
	ready.Type = infrav1.ReadyCondition
	return ready
}
