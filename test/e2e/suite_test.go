//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/capaks/cluster-api-provider-aks/test/sandbox"
)

var (
	// shared is the sandbox that tests use unless they need one of their own.
	shared *sandbox.Sandbox
	// realClusters holds the names of the clusters that get a kube-apiserver.
	realClusters sync.Map
	// patience is long enough for a busy machine. Only a failing test ever waits that long.
	patience = 3 * time.Minute
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M) (code int, err error) {
	dir, err := os.MkdirTemp("", "capaks-e2e-")
	if err != nil {
		return 0, err
	}
	defer func() {
		if code != 0 || err != nil {
			// Remove succeeds only if the sandbox never began.
			if os.Remove(dir) != nil {
				fmt.Fprintf(os.Stderr, "The sandbox's logs are in %s/logs\n", dir)
			}
			return
		}
		err = os.RemoveAll(dir)
	}()
	options := sandbox.Options{
		Dir:              dir,
		KubeadmBootstrap: true,
		// A call must still be hanging when a test kills the manager.
		ManagerArgs: []string{"--api-call-timeout=1m"},
		AzureOptions: sandbox.AzureOptions{RealAPIServer: func(name string) bool {
			_, ok := realClusters.Load(name)
			return ok
		}},
	}
	if err := adaptToAzure(&options); err != nil {
		return 0, err
	}
	if err := adaptToRelease(&options); err != nil {
		return 0, err
	}
	if shared, err = sandbox.Start(context.Background(), options); err != nil {
		return 0, err
	}
	defer shared.Stop()
	return m.Run(), nil
}

func newGomega(t *testing.T) *WithT {
	// make prints only what a failed test has logged, and not what TestMain prints.
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("The sandbox's logs are in", filepath.Join(filepath.Dir(shared.Kubeconfig), "logs"))
		}
	})
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(patience)
	g.SetDefaultEventuallyPollingInterval(300 * time.Millisecond)
	return g
}
