// Package tools runs the programs that hack/tool.sh provides, for tests outside test/ that need a server.
package tools

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/capaks/cluster-api-provider-aks/test/internal/process"
)

// Path returns the path of a tool, and builds or fetches the tool first if need be.
func Path(ctx context.Context, name string) (string, error) {
	module, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("finding the repository: %w", err)
	}
	fetch := exec.CommandContext(ctx, filepath.Join(filepath.Dir(string(module)), "hack", "tool.sh"), name)
	fetch.Stderr = os.Stderr
	path, err := fetch.Output()
	if err != nil {
		return "", fmt.Errorf("running %s: %w", fetch, err)
	}
	return strings.TrimSpace(string(path)), nil
}

// FreePort returns a loopback port for a server to listen on.
func FreePort(ctx context.Context) (int, error) { return process.FreePort(ctx) }

// Server is a running program. It ends with this process, even if that is killed.
type Server struct {
	group *process.Group
}

// Serve starts a program in a scratch folder, with env as its whole environment, and returns once ready succeeds. If the program
// or ctx ends first, the error quotes the program's output.
func Serve(ctx context.Context, path string, args, env []string, ready func(context.Context) error) (*Server, error) {
	scratch, err := os.MkdirTemp("", "capaks-tool-")
	if err != nil {
		return nil, err
	}
	group, err := process.NewGroup(scratch)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(scratch))
	}
	started, err := group.Start(process.Spec{Path: path, Args: args, Env: env, Dir: scratch, Log: filepath.Join(scratch, "log")})
	if err == nil {
		err = started.Await(ctx, ready)
	}
	if err != nil {
		group.Close()
		return nil, err
	}
	return &Server{group: group}, nil
}

// Stop ends the program and removes its folder.
func (s *Server) Stop() { s.group.Close() }
