package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/capaks/cluster-api-provider-aks/test/sandbox"
)

const (
	// backgroundVariable marks the copy of this command that stays behind.
	backgroundVariable = "CAPAKS_SANDBOX_BACKGROUND"
	// That copy reports its start on this descriptor, ending with readyLine.
	progressFD = 3
	readyLine  = "ready"
	// It holds a lock on this file. The kernel names the holder, where a saved process id could be stale.
	lockFile = "lock"
)

// up starts the background process and shows its progress until the sandbox is ready.
func up(ctx context.Context, dir string, args []string) error {
	pid, err := owner(dir)
	if err != nil {
		return err
	}
	if pid != 0 {
		fmt.Printf("A sandbox is running already. Use it with `source %s`, or stop it with `make sandbox-down`.\n", filepath.Join(dir, "env"))
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	progress, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer progress.Close()
	cmd := exec.CommandContext(context.WithoutCancel(ctx), self, args...)
	cmd.Env = append(os.Environ(), backgroundVariable+"=1")
	cmd.ExtraFiles = []*os.File{writer}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := errors.Join(cmd.Start(), writer.Close()); err != nil {
		return err
	}
	keep := context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })

	for lines := bufio.NewScanner(progress); lines.Scan(); {
		if lines.Text() == readyLine && keep() {
			fmt.Printf(`
The sandbox is running. Azure is simulated: nothing here reaches a real subscription.

  source %s
  clusterctl generate cluster hello | kubectl apply -f -
  clusterctl describe cluster hello

Its logs are in %s. Stop it with: make sandbox-down
`, filepath.Join(dir, "env"), filepath.Join(dir, "logs"))
			return nil
		}
		if ctx.Err() == nil {
			fmt.Println(lines.Text())
		}
	}
	_ = cmd.Wait() // It has printed its reason.
	return errors.New("the sandbox did not start")
}

// serve is the background process. It runs the sandbox until it is signalled.
func serve(ctx context.Context, options sandbox.Options) (err error) {
	syscall.CloseOnExec(progressFD)
	progress := os.NewFile(progressFD, "progress")
	defer func() {
		if err != nil {
			fmt.Fprintln(progress, err)
		}
	}()
	lock, err := claim(options.Dir)
	if err != nil {
		return err
	}
	defer lock.Close()

	options.Progress, options.KubeadmBootstrap = progress, true
	s, err := sandbox.Start(ctx, options)
	if err != nil {
		return err
	}
	defer s.Stop()
	// This fails if `up` has gone, and then nobody knows of the sandbox.
	if _, err := fmt.Fprintln(progress, readyLine); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func down(ctx context.Context, dir string) error {
	pid, err := owner(dir)
	if err != nil {
		return err
	}
	if pid == 0 {
		fmt.Println("No sandbox is running.")
		return nil
	}
	// Its children go with it even if it has to be killed.
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		if err := syscall.Kill(pid, signal); err != nil {
			return fmt.Errorf("stopping process %d: %w", pid, err)
		}
		err = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 30*time.Second, true, func(context.Context) (bool, error) {
			current, err := owner(dir)
			return current != pid, err
		})
		if err == nil {
			fmt.Println("The sandbox has stopped.")
			return nil
		}
	}
	return fmt.Errorf("waiting for process %d to end: %w", pid, err)
}

// claim locks the folder for this process and clears the logs of its last run.
func claim(dir string) (io.Closer, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, lockFile), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}); err != nil {
		return nil, errors.Join(fmt.Errorf("another sandbox uses %s; stop it or pass another --dir: %w", dir, err), file.Close())
	}
	logs, err := filepath.Glob(filepath.Join(dir, "logs", "*.log"))
	for _, log := range logs {
		err = errors.Join(err, os.Remove(log))
	}
	return file, err
}

// owner returns the process that has claimed the folder, or 0.
func owner(dir string) (int, error) {
	file, err := os.Open(filepath.Join(dir, lockFile))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	defer file.Close()
	lock := syscall.Flock_t{Type: syscall.F_WRLCK}
	if err := syscall.FcntlFlock(file.Fd(), syscall.F_GETLK, &lock); err != nil || lock.Type == syscall.F_UNLCK {
		return 0, err
	}
	if lock.Pid <= 0 {
		return 0, fmt.Errorf("the sandbox in %s was started in another container: stop it there", dir)
	}
	return int(lock.Pid), nil
}
