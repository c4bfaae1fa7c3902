package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/capaks/cluster-api-provider-aks/test/internal/kube"
	"github.com/capaks/cluster-api-provider-aks/test/internal/process"
)

// Root returns the top of the repository that holds the working directory.
func Root() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "hack", "tool.sh")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("the sandbox builds its tools from the repository: run it inside a checkout of cluster-api-provider-aks")
}

// host is a process group with its folders and tools.
type host struct {
	kube.Host
	root     string
	dir      string
	progress io.Writer
}

// newHost keeps lasting files in dir, or nowhere if that is empty. Tools are built if need be.
func newHost(ctx context.Context, dir string, progress io.Writer) (*host, error) {
	root, err := Root()
	if err != nil {
		return nil, err
	}
	scratch, err := os.MkdirTemp("", "capaks-")
	if err != nil {
		return nil, err
	}
	h := &host{root: root, progress: progress, Host: kube.Host{Scratch: scratch, Tools: map[string]string{}}}
	if h.Group, err = process.NewGroup(scratch); err != nil {
		return nil, errors.Join(err, os.Remove(scratch))
	}
	if err := h.prepare(ctx, dir); err != nil {
		h.close()
		return nil, err
	}
	return h, nil
}

func (h *host) prepare(ctx context.Context, dir string) (err error) {
	if h.progress == nil {
		h.progress = io.Discard
	}
	if dir == "" {
		dir = h.Scratch
	}
	if h.dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	h.Logs = filepath.Join(h.dir, "logs")
	if err := os.MkdirAll(h.Logs, 0o700); err != nil {
		return err
	}
	paths, err := h.build(ctx, filepath.Join(h.root, "hack", "tool.sh"), "sandbox")
	for path := range strings.SplitSeq(strings.TrimSpace(paths), "\n") {
		h.Tools[filepath.Base(path)] = path
	}
	return err
}

// build runs a build step at the top of the repository, in the user's own environment, and returns its output.
func (h *host) build(ctx context.Context, path string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := h.Group.Command(ctx, path, args...)
	cmd.Dir, cmd.Stderr = h.root, io.MultiWriter(&stderr, h.progress)
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return string(out), nil
}

func (h *host) say(line string) { fmt.Fprintln(h.progress, line) }

func (h *host) close() {
	h.Group.Close()
	// A process may have written a file after the group removed the folder.
	_ = os.RemoveAll(h.Scratch)
}
