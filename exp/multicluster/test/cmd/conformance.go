package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/fixture"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/lab"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/lab/suite"
)

const (
	// specsWithoutPods is how many specs of the pinned suite need no real pod, and so pass the filters.
	specsWithoutPods = 17
	// nodePollInterval is how often a simulated node looks for new pods and Services.
	nodePollInterval = 100 * time.Millisecond
)

func conformance(ctx context.Context, l *lab.Lab) error {
	binary, err := filepath.Abs(filepath.Join("bin", "mcs-conformance"))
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

	passed, err := suite.Run(ctx, suite.Options{
		Binary: binary, Kubeconfig: l.MemberKubeconfig, Contexts: contexts, Dir: outputPath(l, ""), Output: os.Stdout,
		// "not exported" ignores a failed exec, so without a kubelet it would pass and prove nothing.
		Flags: []string{"-ginkgo.label-filter", "!DNS && !Connectivity", "-ginkgo.skip", "not exported"},
	})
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
