//go:build e2e && linux

package traffic

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// isolatedVariable is set in the copy of the test binary that runs in the new namespaces.
	isolatedVariable = "CAPAKS_TRAFFIC_ISOLATED"
	// scratch is in memory, and only the tests' mount namespace has it.
	scratch = "/run/traffic"
)

func isolated() bool { return os.Getenv(isolatedVariable) != "" && os.Getpid() == 1 }

// rerunIsolated runs this binary again in new namespaces, and returns once it has ended.
func rerunIsolated() error {
	// This process ends with its parent, and the copy with this process. That signal is tied to a thread, so this goroutine must keep its own.
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0); err != nil {
		return err
	}
	cmd := exec.CommandContext(context.Background(), "/proc/self/exe", os.Args[1:]...)
	cmd.Env = append(os.Environ(), isolatedVariable+"=1")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWPID | unix.CLONE_NEWNS,
		Pdeathsig:  unix.SIGKILL,
	}
	return cmd.Run()
}

// mountPrivateFiles hides the machine's /run, where `ip netns` keeps its names and local daemons their sockets. It also gives every
// program a pod's resolv.conf, which is the same in all members.
func mountPrivateFiles() error {
	resolvConf, err := filepath.EvalSymlinks("/etc/resolv.conf")
	if err != nil {
		return err
	}
	// Without this, the mounts below could propagate to the machine's own namespace.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("making the mounts private: %w", err)
	}
	if err := errors.Join(unix.Mount("proc", "/proc", "proc", 0, ""), unix.Mount("tmpfs", "/run", "tmpfs", 0, "")); err != nil {
		return fmt.Errorf("mounting /proc and /run: %w", err)
	}
	content := []byte("nameserver " + clusterDNS + "\n")
	ours := filepath.Join(scratch, "resolv.conf")
	if err := errors.Join(writeFile(ours, content), os.Setenv("TMPDIR", scratch)); err != nil {
		return err
	}
	// systemd-resolved makes resolv.conf a link into /run, which is ours now.
	if strings.HasPrefix(resolvConf, "/run/") {
		return writeFile(resolvConf, content)
	}
	return unix.Mount(ours, resolvConf, "", unix.MS_BIND, "")
}

// writeFile replaces a file in one step, so that no reader sees half of it.
func writeFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", content, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
