package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/fixture"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/lab"
)

// specsWithoutPods is how many of the pinned suite's specs the filters leave.
const (
	// specsWithoutPods is how many specs of the pinned suite need no real pod, and so pass the filters.
	specsWithoutPods = 17
	// nodePollInterval is how often a simulated node looks for new pods and Services.
	nodePollInterval = 100 * time.Millisecond
)

func conformance(ctx context.Context, l *lab.Lab) error {
	suite, err := filepath.Abs(filepath.Join("bin", "mcs-conformance"))
	if err != nil {
		return err
	}
	var stubs sync.WaitGroup
	defer stubs.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var contexts []string
	for i, member := range l.Members {
		contexts = append(contexts, member.Name)
		stubs.Go(func() { simulateNode(ctx, member, fmt.Sprintf("10.%d.0.4", i+1)) })
	}

	report := outputPath(l, "ginkgo.json")
	cmd := exec.CommandContext(ctx, suite, "-kubeconfig", l.MemberKubeconfig, "-contexts", strings.Join(contexts, ","),
		"-project", "cluster-api-provider-aks", "-ginkgo.json-report", report, "-ginkgo.no-color",
		// "not exported" ignores a failed exec, so without a kubelet it would pass and prove nothing.
		"-ginkgo.label-filter", "!DNS && !Connectivity", "-ginkgo.skip", "not exported")
	cmd.Dir = filepath.Dir(report)
	cmd.Env = []string{}
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("running the suite: %w", err)
	}
	passed, err := countPassed(report)
	if err != nil {
		return err
	}
	if passed != specsWithoutPods {
		return fmt.Errorf("%d specs passed, but %d need no real pod", passed, specsWithoutPods)
	}
	fmt.Printf("All %d specs that need no real pod passed. Traffic and DNS were not tested. The report is %s\n",
		passed, outputPath(l, "report.html"))
	return nil
}

// countPassed counts the specs that passed in Ginkgo's report. The exit code is not enough, because a suite that skips its specs
// succeeds too.
func countPassed(report string) (passed int, err error) {
	data, err := os.ReadFile(report)
	if err != nil {
		return 0, err
	}
	var suites []struct {
		SpecReports []struct{ LeafNodeType, State string }
	}
	if err := json.Unmarshal(data, &suites); err != nil {
		return 0, err
	}
	for _, suite := range suites {
		for _, spec := range suite.SpecReports {
			if spec.LeafNodeType == "It" && spec.State == "passed" {
				passed++
			}
		}
	}
	return passed, nil
}

// simulateNode stands in for the kubelet and the EndpointSlice controller. It marks each pod as running, and gives each Service
// that has a selector one endpoint.
func simulateNode(ctx context.Context, member lab.Member, address string) {
	served := sets.New[types.UID]()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		var pods corev1.PodList
		var services corev1.ServiceList
		pending := client.MatchingFields{"status.phase": string(corev1.PodPending)}
		errs := []error{member.List(ctx, &pods, pending), member.List(ctx, &services)}
		for _, pod := range pods.Items {
			pod.Status.Phase = corev1.PodRunning
			errs = append(errs, member.Status().Update(ctx, &pod))
		}
		for _, service := range services.Items {
			if len(service.Spec.Selector) > 0 && !served.Has(service.UID) {
				if err := client.IgnoreAlreadyExists(member.Create(ctx, fixture.Slice(&service, address))); err != nil {
					errs = append(errs, err)
				} else {
					served.Insert(service.UID)
				}
			}
		}
		if err := errors.Join(errs...); err != nil && ctx.Err() == nil {
			fmt.Fprintf(os.Stderr, "Standing in for the nodes of %s: %v\n", member.Name, err)
		}
	}, nodePollInterval)
}
