package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/fixture"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/lab"
)

func demo(ctx context.Context, l *lab.Lab) error {
	east, west := l.Members[0], l.Members[1]
	service := fixture.Service(metav1.NamespaceDefault, "web")
	slice, export := fixture.Slice(service, "10.1.0.4", "10.1.0.5"), fixture.Export(service)
	setReady := func(ready ...bool) func() error {
		return func() error {
			for i := range ready {
				slice.Endpoints[i].Conditions.Ready, slice.Endpoints[i].Conditions.Serving = &ready[i], &ready[i]
			}
			return east.Update(ctx, slice)
		}
	}
	if err := kubectl(ctx, l, nil, "get", "clustersets", "--namespace", lab.Namespace); err != nil {
		return err
	}

	const first, second, exported = "east 10.1.0.4 ready serving", "east 10.1.0.5 ready serving", "Ready=True/Exported"
	for _, step := range []struct {
		title     string
		act       func() error
		condition string
		endpoints []string
	}{
		{
			"East exports the Service web, which has two ready endpoints",
			func() error { return east.CreateAll(ctx, service, slice, export) }, exported, []string{first, second},
		},
		{
			"One endpoint stops being ready",
			setReady(true, false), exported, []string{first, "east 10.1.0.5"},
		},
		{
			"So does the other: east's endpoints are withdrawn, and the import keeps its IP",
			setReady(false, false), "Ready=False/ServiceWithoutEndpoints", nil,
		},
		{
			"Both are ready again",
			setReady(true, true), exported, []string{first, second},
		},
	} {
		fmt.Printf("\n== %s\n", step.title)
		if err := step.act(); err != nil {
			return err
		}
		var conditions, endpoints []string
		if err := lab.Await(ctx, func(ctx context.Context) error {
			imported, err := west.Imported(ctx)
			if err == nil {
				err = east.Get(ctx, client.ObjectKeyFromObject(export), export)
			}
			conditions, endpoints = fixture.Conditions(export.Status.Conditions), fixture.Endpoints(imported...)
			if err == nil && (!slices.Contains(conditions, step.condition) || !slices.Equal(endpoints, step.endpoints)) {
				err = fmt.Errorf("the export is %v and west has %v", conditions, endpoints)
			}
			return err
		}); err != nil {
			return err
		}
		fmt.Printf("East's export:    %s\nWest's endpoints: %q\n", strings.Join(conditions, " "), endpoints)
		if err := kubectl(ctx, l, &west, "get", "serviceimports"); err != nil {
			return err
		}
	}

	fmt.Println("\n== Deleting the ClusterSet cleans the members")
	if err := kubectl(ctx, l, &west, "get", "services"); err != nil {
		return err
	}
	if err := kubectl(ctx, l, nil, "delete", "clusterset", lab.Namespace, "--namespace", lab.Namespace, "--timeout=3m"); err != nil {
		return err
	}
	return kubectl(ctx, l, &west, "get", "services")
}

// kubectl shows a command and its output, on a member or else on the management cluster.
func kubectl(ctx context.Context, l *lab.Lab, member *lab.Member, args ...string) error {
	var kubeconfig []string
	if member != nil {
		kubeconfig, args = []string{"--kubeconfig", l.MemberKubeconfig}, append([]string{"--context", member.Name}, args...)
	}
	fmt.Println("$ kubectl", strings.Join(args, " "))
	out, err := l.Kubectl(ctx, append(kubeconfig, args...)...).Output()
	fmt.Print(out)
	return err
}
