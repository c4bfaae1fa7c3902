package takeover

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/cmd/capaks/internal/output"
	"github.com/capaks/cluster-api-provider-aks/cmd/capaks/internal/plan"
)

// Report says how far a takeover has come. Its JSON form is the output of -o json.
type Report struct {
	FormatVersion int `json:"formatVersion"`
	// CAPZVersion is the installed version of CAPZ, which a user needs in order to go back. It is empty once CAPZ is gone.
	CAPZVersion string  `json:"capzVersion,omitempty"`
	Checks      []Check `json:"checks"`
	Steps       []Step  `json:"steps"`
	// Plan is set by a Preview, and Backup by an Apply that saved one.
	Plan   *plan.Plan `json:"plan,omitempty"`
	Backup string     `json:"backup,omitempty"`
	// Next tells the user what to do now.
	Next []string `json:"next"`
}

// Check is one condition for a takeover. It fails if it has problems.
type Check struct {
	Name     string   `json:"name"`
	Problems []string `json:"problems"`
	Remedy   string   `json:"remedy,omitempty"`
	// Commands carry out the remedy in a POSIX shell.
	Commands []string `json:"commands,omitempty"`
}

// Step is one part of a takeover, with the objects that it would now change or wait for.
type Step struct {
	Name    string   `json:"name"`
	Done    bool     `json:"done"`
	Objects []string `json:"objects"`
}

func newCheck(name string, problems []string, remedy string, commands ...string) Check {
	if len(problems) == 0 {
		return Check{Name: name, Problems: []string{}}
	}
	return Check{Name: name, Problems: problems, Remedy: remedy, Commands: commands}
}

// Refused reports whether a check fails.
func (r Report) Refused() bool {
	return slices.ContainsFunc(r.Checks, func(check Check) bool { return len(check.Problems) > 0 })
}

// Done reports whether nothing is left to do.
func (r Report) Done() bool {
	return !slices.ContainsFunc(r.Steps, func(step Step) bool { return !step.Done })
}

// report runs the checks, and lists the given ones after them.
func (s *snapshot) report(more ...Check) Report {
	r := Report{
		FormatVersion: plan.FormatVersion,
		CAPZVersion:   s.versionOf(capzLabel),
		Checks:        append(s.checks(), more...),
		Steps:         []Step{},
	}
	done := len(s.tooOld) == 0
	for _, step := range steps {
		objects := subjectsOf(step.tasks(s))
		done = done && len(objects) == 0
		r.Steps = append(r.Steps, Step{Name: step.title, Done: done, Objects: objects})
	}
	r.Next = s.next(r)
	return r
}

// next returns the lines that tell the user what to do now.
func (s *snapshot) next(r Report) []string {
	switch {
	case r.Refused():
		return append([]string{"Refused. Put right what is marked, and run this again."}, s.recoveryAdvice(noStep)...)
	case s.awaitsInstallation():
		return slices.Concat(
			[]string{"CAPZ is gone, and every cluster is paused and in Observe. Now run:", "  " + s.initCommand(), "  " + s.applyCommand()},
			s.subscriptionAdvice(), s.deletionAdvice())
	case !r.Done() && slices.ContainsFunc(s.clusters, isMarked):
		return append(s.recoveryAdvice(noStep), s.subscriptionAdvice()...)
	case !r.Done():
		return append([]string{"Nothing has been changed. To take the steps, run this again with --apply."}, s.subscriptionAdvice()...)
	case slices.ContainsFunc(s.controlPlanes, func(cp infrav1.AzureManagedControlPlane) bool {
		return cp.Spec.ManagementPolicy == infrav1.ManagementPolicyObserve
	}):
		return []string{
			"The takeover is complete. Release each cluster when its plan is what you want:",
			"  " + s.kubectl("patch", "amcp", "NAME", "-n", "NAMESPACE", "--type=merge", "-p", `{"spec":{"managementPolicy":"Manage"}}`),
		}
	default:
		return []string{"CAPZ does not run here, so there is nothing to take over."}
	}
}

func (s *snapshot) subscriptionAdvice() []string {
	if !slices.ContainsFunc(s.controlPlanes, func(cp infrav1.AzureManagedControlPlane) bool { return cp.Spec.SubscriptionID == "" }) {
		return nil
	}
	value := "set to the subscription-id of the Secret capz-manager-bootstrap-credentials in the earliest backup, as it stands there"
	if s.subscription != "" {
		value = "set to " + base64.StdEncoding.EncodeToString([]byte(s.subscription))
	}
	return []string{"Some control planes name no subscription, so clusterctl init needs AZURE_SUBSCRIPTION_ID_B64 " + value + "."}
}

func (s *snapshot) deletionAdvice() (lines []string) {
	for _, object := range s.beingDeleted() {
		lines = append(lines, s.name(object)+" is being deleted. Under Observe that leaves its resources in Azure, for you to delete.")
	}
	return lines
}

// Print writes the report as text. If withSteps is false, it leaves out the steps and the checks that pass.
func (r Report) Print(out *output.Printer, withSteps bool) {
	if r.CAPZVersion != "" && withSteps {
		out.Line(output.Plain, "CAPZ is %s.", r.CAPZVersion)
	}
	for _, check := range r.Checks {
		check.print(out, withSteps)
	}
	if withSteps && !r.Done() {
		out.Line(output.Bold, "Steps, after a backup:")
		for i, step := range r.Steps {
			switch {
			case step.Done:
				out.Line(output.Faint, "  %2d. %s: done", i+1, step.Name)
			case len(step.Objects) > 0:
				out.Line(output.Plain, "  %2d. %s: %s", i+1, step.Name, abbreviate(step.Objects))
			default:
				out.Line(output.Plain, "  %2d. %s", i+1, step.Name)
			}
		}
	}
	if r.Plan != nil {
		out.Line(output.Bold, "What this provider would do once each cluster is released:")
		r.Plan.Print(out)
	}
	for _, line := range r.Next {
		out.Line(output.Bold, "%s", line)
	}
}

func (c Check) print(out *output.Printer, ifPassed bool) {
	if len(c.Problems) == 0 {
		if ifPassed {
			out.Line(output.Green, "ok       %s", c.Name)
		}
		return
	}
	out.Line(output.Red, "REFUSED  %s", c.Name)
	for _, problem := range c.Problems {
		out.Line(output.Red, "           %s", problem)
	}
	out.Line(output.Plain, "           %s.", c.Remedy)
	for _, command := range c.Commands {
		out.Line(output.Plain, "             %s", command)
	}
}

// abbreviate joins a list of names. Of a long list it shows only the first few, and counts the rest.
func abbreviate(names []string) string {
	const shown = 2
	if len(names) <= shown+1 {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
