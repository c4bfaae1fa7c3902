package takeover

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// reportWithDryRun returns the report with one more check, if all the others pass: it sends the takeover's writes as dry runs. A
// missing right, a policy or a webhook that would refuse a write is so found before any Cluster is paused.
func (s *snapshot) reportWithDryRun(ctx context.Context) Report {
	report := s.report()
	if report.Refused() || !s.capzIsPresent() {
		return report
	}
	// The tasks of this copy of the snapshot write through a dry-run client.
	takeover := *s.Takeover
	takeover.Client = client.NewDryRunClient(s.Client)
	dry := *s
	dry.Takeover = &takeover
	var problems []string
	for i, step := range steps[:installStep] {
		if i == observeStep {
			continue // This step can succeed only after the two before it have really been taken.
		}
		for _, write := range step.tasks(&dry) {
			// A conflict says only that the object has changed since the snapshot.
			err := perform(ctx, []task{write})
			if err != nil && !apierrors.IsConflict(err) {
				problems = append(problems, fmt.Sprintf("step %d, %v", i+1, err))
				break // The step's other writes probably fail for the same cause, and each could wait for a webhook to time out.
			}
		}
	}
	return s.report(newCheck("The API server would admit the writes", problems,
		"Each was tried as a dry run. Get the right that is missing, or mend the object, policy or webhook that is named"))
}
