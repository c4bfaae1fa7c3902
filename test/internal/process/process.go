// Package process runs child processes that cannot outlive their parent.
package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Group is a process group led by a shell that kills it when a pipe from this process closes.
// The kernel closes that pipe however this process ends, SIGKILL included.
type Group struct {
	leader   *exec.Cmd
	lifeline io.Closer

	mu      sync.Mutex
	closed  bool
	running sync.WaitGroup
	started []*Process
}

// NewGroup starts an empty group. The scratch folder is removed when the group ends.
func NewGroup(scratch string) (*Group, error) {
	leader := exec.CommandContext(context.Background(), "sh", "-c", `read -r _; rm -rf -- "$1"; kill -s KILL 0`, "sandbox-reaper", scratch)
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := leader.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := leader.Start(); err != nil {
		return nil, fmt.Errorf("starting a process group: %w", err)
	}
	return &Group{leader: leader, lifeline: lifeline}, nil
}

// Close kills every process in the group and waits until they are gone.
func (g *Group) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return
	}
	g.closed = true
	_ = g.lifeline.Close()
	_ = g.leader.Wait() // It always ends by its own SIGKILL.
	g.running.Wait()
}

// Command returns a command that runs in the group.
func (g *Group) Command(ctx context.Context, path string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.leader.Process.Pid}
	// Its children may keep its output open after it is killed.
	cmd.WaitDelay = time.Second
	return cmd
}

// Spec describes a long-running process.
type Spec struct {
	Path string
	Args []string
	// Dir is its working folder. If it is empty, that is the caller's.
	Dir string
	// Env is the whole environment: the caller's proxies and Azure credentials are not inherited.
	Env []string
	// Log is the file to which its output is appended.
	Log string
}

// Process is a member of a Group.
type Process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// Start runs a process in the group.
func (g *Group) Start(spec Spec) (*Process, error) {
	log, err := os.OpenFile(spec.Log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := g.Command(context.Background(), spec.Path, spec.Args...)
	cmd.Dir, cmd.Env = spec.Dir, append([]string{}, spec.Env...)
	cmd.Stdout, cmd.Stderr = log, log

	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil, errors.New("the sandbox has stopped")
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, log: spec.Log, exited: make(chan struct{})}
	g.started = append(g.started, p)
	g.running.Go(func() {
		_ = cmd.Wait() // The outcome is in ProcessState.
		close(p.exited)
	})
	return p, nil
}

// Running maps the id of each process from Start that has not ended to the name of its program.
func (g *Group) Running() map[int]string {
	g.mu.Lock()
	defer g.mu.Unlock()
	running := map[int]string{}
	for _, p := range g.started {
		select {
		case <-p.exited:
		default:
			running[p.PID()] = filepath.Base(p.cmd.Path)
		}
	}
	return running
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// ExitCode waits for the process to end. It is -1 if a signal ended it.
func (p *Process) ExitCode() int {
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// Kill ends the process without warning and waits for it.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It may have ended already.
	<-p.exited
}

// Stop asks the process to end, and kills it after the grace period.
func (p *Process) Stop(grace time.Duration) {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // It may have ended already.
	select {
	case <-p.exited:
	case <-time.After(grace):
		p.Kill()
	}
}

// Await polls until ready succeeds. If the process or the context ends first, the error quotes the log.
func (p *Process) Await(ctx context.Context, ready func(context.Context) error) error {
	name := filepath.Base(p.cmd.Path)
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return fmt.Errorf("%s ended (%s):\n%s", name, p.cmd.ProcessState, Tail(p.log))
		case <-ctx.Done():
			return fmt.Errorf("%s is not ready (%w): %w\n%s", name, err, ctx.Err(), Tail(p.log))
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// Tail returns the last lines of a log file.
func Tail(path string) string {
	const keep = 15
	data, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	return strings.Join(lines[max(0, len(lines)-keep):], "\n")
}
