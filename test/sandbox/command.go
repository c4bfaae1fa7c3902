package sandbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Command is a run of kubectl, clusterctl or capaks against the sandbox. It sees the sandbox's variables and none of the user's.
type Command struct{ *exec.Cmd }

// Kubectl returns a kubectl command.
func (s *Sandbox) Kubectl(ctx context.Context, args ...string) Command {
	return s.command(ctx, "kubectl", args)
}

// Clusterctl returns a clusterctl command. It knows the provider as aks.
func (s *Sandbox) Clusterctl(ctx context.Context, args ...string) Command {
	return s.command(ctx, "clusterctl", args)
}

func (s *Sandbox) command(ctx context.Context, tool string, args []string) Command {
	cmd := Command{s.host.Group.Command(ctx, filepath.Join(s.bin(), tool), args...)}
	// A command ends before the memory matters, so it need not spend its time on collecting garbage.
	return cmd.With(s.environment()).With(Variables{"HOME": s.host.Scratch, "GOGC": "400"})
}

// With adds variables to the command's environment, or overrides them.
func (c Command) With(variables Variables) Command {
	for name, value := range variables {
		c.Env = append(c.Env, name+"="+value)
	}
	return c
}

// Input sets the command's standard input.
func (c Command) Input(text string) Command {
	c.Stdin = strings.NewReader(text)
	return c
}

// Output runs the command and returns its standard output. An error holds its standard error.
func (c Command) Output() (string, error) {
	var stderr strings.Builder
	c.Stderr = &stderr
	out, err := c.Cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", filepath.Base(c.Path), strings.Join(c.Args[1:], " "), err, &stderr)
	}
	return string(out), err
}

func (s *Sandbox) bin() string { return filepath.Join(s.host.Scratch, "bin") }

func (s *Sandbox) environment() Variables {
	variables := s.Azure.Variables()
	maps.Copy(variables, s.Azure.capaksVariables())
	variables["KUBECONFIG"] = s.Kubeconfig
	variables["AZURESIM_ADMIN"] = s.Azure.AdminURL()
	return variables
}

// writeEnvFile writes the file that a person sources to use the sandbox, and the capaks that it offers.
func (s *Sandbox) writeEnvFile() error {
	var script strings.Builder
	fmt.Fprintf(&script, "export PATH=%s:\"$PATH\"\n", quote(s.bin()+":"+filepath.Join(s.host.root, "bin")))
	variables := s.environment()
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		fmt.Fprintf(&script, "export %s=%s\n", name, quote(variables[name]))
	}
	path := filepath.Join(s.host.dir, "env")
	s.removeAtStop(path)
	return errors.Join(s.writeCapaks(), os.WriteFile(path, []byte(script.String()), 0o600))
}

// quote makes text one word for a shell.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// writeScript keeps other goroutines from forking meanwhile: their child would hold the file open, and so unrunnable.
func writeScript(path string, script []byte) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, script, 0o700)
}
