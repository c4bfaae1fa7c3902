// Command cmd is what `make demo-multicluster`, `make mcs-conformance` and `make bench-multicluster` run.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/lab"
	"github.com/capaks/cluster-api-provider-aks/test/sandbox"
)

func main() {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	var b bench
	flags := pflag.NewFlagSet("multicluster-lab demo|conformance|bench", pflag.ContinueOnError)
	b.register(flags)
	if err := flags.Parse(args); err != nil {
		return err
	}
	members := []string{"east", "west"}
	var command func(context.Context, *lab.Lab) error
	switch strings.Join(flags.Args(), " ") {
	case "demo":
		command = demo
	case "conformance":
		command = conformance
	case "bench":
		if err := b.check(); err != nil {
			return err
		}
		command, members = b.run, append(members, "north")
	default:
		return errors.New("name one command: demo, conformance or bench")
	}

	fmt.Println("Azure is SIMULATED. The members are real API servers that run no pod, so no traffic flows.")
	dir := filepath.Join(".sandbox", "multicluster-"+flags.Arg(0))
	l, err := lab.Start(ctx, sandbox.Options{Dir: dir, Progress: os.Stdout})
	if err != nil {
		return err
	}
	defer l.Stop()
	defer os.Remove(l.MemberKubeconfig)
	fmt.Println("Creating a ClusterSet of the clusters", strings.Join(members, ", "))
	err = l.CreateSet(ctx, members...)
	if err == nil {
		err = command(ctx, l)
	}
	if err != nil {
		return fmt.Errorf("%w\nThe logs are in %s", err, filepath.Join(dir, "logs"))
	}
	return nil
}

// outputPath returns the path of a file in the lab's folder, which stays after the lab has stopped.
func outputPath(l *lab.Lab, name string) string {
	return filepath.Join(filepath.Dir(l.Kubeconfig), name)
}
