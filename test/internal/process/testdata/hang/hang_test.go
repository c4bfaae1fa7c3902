// Package hang is a test run that starts a server and never ends. The tests of package process kill it in several ways.
package hang

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/capaks/cluster-api-provider-aks/test/internal/process"
)

var server *process.Process

// The server starts before m.Run, so that even a short -timeout comes after it.
func TestMain(m *testing.M) {
	if err := startServer(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

func startServer() error {
	scratch, err := os.MkdirTemp("", "hang-")
	if err != nil {
		return err
	}
	group, err := process.NewGroup(scratch)
	if err != nil {
		return err
	}
	// File 3 is a pipe to the test that has started make.
	spec := process.Spec{Path: "sh", Args: []string{"-c", "echo started >&3; exec sleep 600"}, Log: filepath.Join(scratch, "log")}
	server, err = group.Start(spec)
	return err
}

func TestWaitsForItsServer(t *testing.T) {
	t.Fatal("the server ended with the status", server.ExitCode())
}
