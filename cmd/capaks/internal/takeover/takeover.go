// Package takeover prepares a management cluster that runs CAPZ for this provider. docs/takeover.md describes it.
//
// Its only state is an annotation on each Cluster that it pauses. Each round takes a new snapshot of the management
// cluster, runs every check, and works on the first step that has anything left to do. A takeover can therefore resume
// after any interruption, and a step acts only while all the steps before it are complete.
package takeover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

// requestTimeout bounds one call to the API server. It is long because ASO's CRDs are megabytes in size.
const requestTimeout = 2 * time.Minute

// Takeover works on one management cluster.
type Takeover struct {
	Client client.Client
	// Kubeconfig and Context are the user's flags, if any. Every command that we suggest repeats them.
	Kubeconfig, Context string
	// Timeout limits how long Apply waits on one step.
	Timeout time.Duration
	// Wait pauses between two rounds, to give the management cluster's controllers time to act.
	Wait func(context.Context) error
	// Progress receives a line for each thing that Apply does.
	Progress func(string)

	// definitions caches CRDs between rounds, because ASO's are megabytes in size.
	definitions map[string]*apiextensionsv1.CustomResourceDefinition
	// subscription is CAPZ's default subscription. It is kept because the advice needs it after CAPZ's Secret is deleted.
	subscription string
}

// NewClient returns a client that knows the kinds which a Takeover reads.
func NewClient(config *rest.Config) (client.WithWatch, error) {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, apiextensionsv1.AddToScheme, clusterv1.AddToScheme, infrav1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.Timeout = requestTimeout
	// CAPZ's CRDs warn of their deprecation on every call.
	config.WarningHandler = rest.NoWarnings{}
	// The User-Agent becomes the field manager of spec.managementPolicy. It must not be one whose fields a GitOps tool takes
	// over, as Flux does with kubectl's.
	config.UserAgent = "capaks-takeover"
	return client.NewWithWatch(config, client.Options{Scheme: scheme})
}

// Apply saves a backup in a folder, and takes the steps until it needs the user. A failed check stops it and appears in the
// report. Any other failure is returned as an error that says how to continue or go back.
func (t *Takeover) Apply(ctx context.Context, backupFolder string) (Report, error) {
	r := &run{Takeover: t, folder: backupFolder, reached: noStep}
	report, err := r.takeSteps(ctx)
	if err == nil {
		return report, nil
	}
	advice := []string{
		"This run has changed nothing. Any Clusters that an earlier one has paused stay paused. To go on, run:",
		"  " + t.applyCommand(),
	}
	if r.last != nil {
		advice = r.last.recoveryAdvice(r.reached)
	}
	if len(advice) == 0 {
		advice = []string{"Nothing has been changed."}
	}
	return Report{}, errors.Join(err, errors.New(strings.Join(advice, "\n")))
}

// run holds the state of one call of Apply.
type run struct {
	*Takeover
	// folder is where to save the backup, and backup is the file's path once it is saved.
	folder, backup string
	// last is the latest complete snapshot.
	last *snapshot
	// reached is the furthest step that this run has worked on.
	reached int
}

func (r *run) takeSteps(ctx context.Context) (Report, error) {
	var failure error
	began := map[int]time.Time{}
	for previous := noStep; ; {
		s, err := r.takeSnapshot(ctx)
		if err != nil {
			return Report{}, err
		}
		r.last = s
		report := s.report()
		if r.reached == noStep {
			report = s.reportWithDryRun(ctx)
		}
		report.Backup = r.backup
		i, tasks := s.nextStep()
		if report.Refused() || len(tasks) == 0 || s.awaitsInstallation() {
			return report, nil
		}
		if r.backup == "" && s.capzIsPresent() {
			r.backup, err = r.backUp(ctx, s, r.folder)
			if err != nil {
				return Report{}, fmt.Errorf("saving the backup in the --backup-dir: %w", err)
			}
			r.Progress("Saved the backup " + r.backup + ", which holds Secrets")
		}
		if began[i].IsZero() {
			began[i] = time.Now()
			r.Progress(steps[i].title)
		} else if time.Since(began[i]) > r.Timeout {
			late := fmt.Errorf("step %d, %q, has waited more than %s for %s", i+1, steps[i].title, r.Timeout, abbreviate(subjectsOf(tasks)))
			return Report{}, errors.Join(late, cmp.Or(failure, errors.New(steps[i].ifStuck)))
		}
		r.reached = max(r.reached, i)
		acted := slices.ContainsFunc(tasks, func(t task) bool { return t.do != nil })
		failure = perform(ctx, tasks)
		if failure != nil && !isTransient(failure) {
			return Report{}, fmt.Errorf("step %d, %q, has failed: %w", i+1, steps[i].title, failure)
		}
		// A step's first writes often complete it, so the round after them starts without a pause.
		if i == previous || !acted {
			if err := r.Wait(ctx); err != nil {
				return Report{}, err
			}
		}
		previous = i
	}
}

// perform runs a step's tasks. It stops at the first failure, because their order matters.
func perform(ctx context.Context, tasks []task) error {
	for _, task := range tasks {
		if task.do == nil {
			continue
		}
		if err := task.do(ctx); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("%s: %w", task.subject, err)
		}
	}
	return nil
}

// isTransient reports whether another round may succeed. A conflict means that the object has changed since the snapshot, and an
// internal error may come from a webhook that has only just been removed or installed.
func isTransient(err error) bool { return apierrors.IsConflict(err) || apierrors.IsInternalError(err) }
