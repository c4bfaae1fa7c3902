//go:build e2e && linux

package traffic

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// patience is long enough for a busy machine. Only a failing test ever waits that long.
const patience = 90 * time.Second

// All tests share these members. A test that causes an outage does not run in parallel, so no other test notices it.
var (
	east    = &member{name: "east", number: 1, proxyMode: "iptables"}
	west    = &member{name: "west", number: 2, proxyMode: "nftables"}
	north   = &member{name: "north", number: 3, proxyMode: "nftables", overlay: true}
	members = []*member{east, west, north}
)

// repository and outputDir are absolute paths.
var repository, outputDir string

// binary returns the path of a program that run.sh has built.
func binary(name string) string { return filepath.Join(repository, "bin", name) }

func TestMain(m *testing.M) {
	flag.Parse()
	if !isolated() {
		if err := rerunIsolated(); err != nil {
			fmt.Fprintln(os.Stderr, "The tests, which `make test-traffic` prepares, failed in their namespaces:", err)
			os.Exit(1)
		}
		return
	}

	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	started := time.Now()
	// Nothing is stopped afterwards, because the kernel does that when this process ends.
	if err := startRig(context.Background()); err != nil {
		fmt.Fprintf(os.Stderr, "Starting the rig: %v\nThe logs are in %s\n", err, outputDir)
		os.Exit(1)
	}
	fmt.Printf("The rig started in %s. Its logs are in %s\n", time.Since(started).Round(time.Second), outputDir)
	m.Run()
}

func startRig(ctx context.Context) (err error) {
	if repository, err = filepath.Abs("../../../.."); err != nil {
		return err
	}
	outputDir = filepath.Join(repository, ".sandbox", "traffic")
	if err := errors.Join(os.RemoveAll(outputDir), os.MkdirAll(outputDir, 0o755), mountPrivateFiles()); err != nil {
		return err
	}
	if err := startRouter(ctx); err != nil {
		return err
	}
	var starting errgroup.Group
	starting.Go(func() error { return startUpstreamDNS(ctx) })
	starting.Go(func() error { return startHub(ctx) })
	for _, m := range members {
		starting.Go(func() error { return m.start(ctx) })
	}
	if err := starting.Wait(); err != nil {
		return err
	}
	return createSet(ctx)
}
