package takeover

import (
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/ptr"

	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/internal/lastapplied"
)

// noStep is the step index of a run that has not worked on any step.
const noStep = -1

// recoveryAdvice tells the user how to continue and how to go back, if any Clusters are paused. reached is the furthest step that
// was worked on, which may have happened after this snapshot. The API server may be unreachable by now, so the commands allow for
// whatever that step may have done.
func (s *snapshot) recoveryAdvice(reached int) []string {
	if reached == noStep && !slices.ContainsFunc(s.clusters, isMarked) {
		return nil
	}
	lines := []string{
		"The takeover is unfinished. Its Clusters stay paused, and go on running in Azure. To go on from where it stopped, run:",
		"  " + s.applyCommand(),
	}
	switch {
	case !s.capzIsPresent():
		return append(lines, `CAPZ has gone. To have it back, follow "The way back" in docs/takeover.md.`)
	case reached >= deleteStep || !s.capzIsIntact():
		return append(lines,
			`CAPZ is partly removed. To have it back, first go on until it has gone, then follow "The way back" in docs/takeover.md.`)
	}
	lines = append(lines, "To go back to CAPZ instead, run:")
	for _, command := range s.rollbackCommands(reached) {
		lines = append(lines, "  "+command)
	}
	return lines
}

// capzIsIntact reports whether CAPZ still has everything that it had, so that it is safe to start it again. Otherwise it could
// make an ASO object that is being deleted delete its Azure resource, or forget that it created a resource whose ASO object is
// gone.
func (s *snapshot) capzIsIntact() bool {
	objects := filter(s.aso, asoObject.isCAPZs)
	installed := len(s.managers()) > 0 && slices.ContainsFunc(s.components, isWebhook)
	objectsDeleted := len(objects) == 0 && !s.capzRuns()
	if !installed || objectsDeleted || slices.ContainsFunc(objects, asoObject.isDetaching) {
		return false
	}
	held := map[string]bool{}
	for _, object := range objects {
		held[azure.ParseID(object.id()).Key()] = true
	}
	for i := range s.controlPlanes {
		records := lastapplied.ReadOrEmpty(&s.controlPlanes[i]).Resources // One that cannot be read was not written by a takeover.
		for id := range records {
			if !held[id] {
				return false
			}
		}
	}
	return true
}

// rollbackCommands lists the commands that undo the steps before the deletion of the ASO objects.
func (s *snapshot) rollbackCommands(reached int) []string {
	var commands []string
	for _, manager := range s.managers() {
		if reached >= stopStep || isStopped(manager) {
			commands = append(commands, s.startCommand(manager))
		}
	}
	// ASO does not write to a ConfigMap that it no longer owns, but it recreates one that is missing.
	for _, issuer := range s.issuers {
		commands = append(commands, s.kubectl("delete", "configmap", issuer.Name, "-n", issuer.Namespace, "--ignore-not-found"))
	}
	for _, object := range s.aso {
		if object.hasLeftTheSpec() && object.wasManaged() && !isDeleting(object) {
			commands = append(commands, s.annotateCommand(object, policyAnnotation+"=manage", prePauseAnnotation+"-"))
		}
	}
	for _, cluster := range s.clusters {
		patch := `{"metadata":{"annotations":{"` + markAnnotation + `":null}}`
		if cluster.Annotations[markAnnotation] == markUnpause || !ptr.Deref(cluster.Spec.Paused, false) {
			patch += `,"spec":{"paused":null}`
		}
		commands = append(commands, s.kubectl("patch", clusterCRD, cluster.Name, "-n", cluster.Namespace, "--type=merge", "-p", patch+"}"))
	}
	return commands
}

func isStopped(deployment appsv1.Deployment) bool { return ptr.Deref(deployment.Spec.Replicas, 1) == 0 }

func (t *Takeover) startCommands(deployments []appsv1.Deployment) (commands []string) {
	for _, deployment := range filter(deployments, isStopped) {
		commands = append(commands, t.startCommand(deployment))
	}
	return commands
}

func (t *Takeover) startCommand(deployment appsv1.Deployment) string {
	return t.kubectl("scale", "deployment", deployment.Name, "-n", deployment.Namespace, "--replicas=1")
}

func (t *Takeover) annotateCommand(object asoObject, changes ...string) string {
	kind := strings.ToLower(object.GroupVersionKind().GroupKind().String())
	return t.kubectl(append([]string{"annotate", kind, object.GetName(), "-n", object.GetNamespace(), "--overwrite"}, changes...)...)
}

func (t *Takeover) kubectl(args ...string) string {
	return t.command("--context", append([]string{"kubectl"}, args...)...)
}

func (t *Takeover) applyCommand() string {
	return t.command("--context", "capaks", "takeover", "--apply")
}

func (t *Takeover) initCommand() string {
	return t.command("--kubeconfig-context", "clusterctl", "init", "--infrastructure", "aks")
}

// needsNoQuotes matches a word that a POSIX shell takes as it is.
var needsNoQuotes = regexp.MustCompile(`^[\w./:=@-]+$`)

// command returns a shell command with the user's --kubeconfig and --context. Without them it could act on another cluster.
func (t *Takeover) command(contextFlag string, words ...string) string {
	if t.Kubeconfig != "" {
		words = append(words, "--kubeconfig", t.Kubeconfig)
	}
	if t.Context != "" {
		words = append(words, contextFlag, t.Context)
	}
	for i, word := range words {
		if !needsNoQuotes.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
