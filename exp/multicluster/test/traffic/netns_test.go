//go:build e2e && linux

package traffic

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// netns is the name of a network namespace, as `ip netns` knows it.
type netns string

// router is the tests' own network namespace.
const router netns = "router"

func (n netns) path() string { return "/run/netns/" + string(n) }

func (n netns) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "nsenter", append([]string{"--net=" + n.path(), "--"}, args...)...)
	// The caller's proxies and credentials stay out.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	return cmd
}

// run runs a short command with this input.
func (n netns) run(input string, args ...string) error {
	cmd := n.command(context.Background(), args...)
	cmd.Stdin = strings.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("running %s in %s: %w: %s\n%s", args[0], n, err, output, input)
	}
	return nil
}

// ip runs commands of ip, one a line.
func (n netns) ip(format string, args ...any) error {
	return n.run(fmt.Sprintf(format, args...)+"\n", "ip", "-batch", "-")
}

// nft runs a script of nft.
func (n netns) nft(format string, args ...any) error {
	return n.run(fmt.Sprintf(format, args...)+"\n", "nft", "-f", "-")
}

func (n netns) enableForwarding() error {
	return n.run("", "sh", "-c", "echo 1 >/proc/sys/net/ipv4/ip_forward")
}

// start runs a server until ctx ends. Its output is appended to the log with this name.
func (n netns) start(ctx context.Context, log string, env []string, args ...string) error {
	output, err := os.OpenFile(logPath(log), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer output.Close()
	cmd := n.command(ctx, args...)
	cmd.Env = append(cmd.Env, env...)
	cmd.Stdout, cmd.Stderr = output, output
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		if err := cmd.Wait(); ctx.Err() == nil {
			fmt.Fprintf(os.Stderr, "A server has ended (%v): see %s\n", err, logPath(log))
		}
	}()
	return nil
}

func logPath(name string) string { return filepath.Join(outputDir, name+".log") }

// within calls open in a namespace. A socket belongs to the namespace in which it was opened, whichever thread uses it later.
func within[T any](n netns, open func() (T, error)) (socket T, err error) {
	file, err := os.Open(n.path())
	if err != nil {
		return socket, err
	}
	defer file.Close()
	done := make(chan struct{})
	go func() {
		defer close(done)
		// The thread is never unlocked, so Go discards it instead of running other goroutines in the wrong namespace.
		runtime.LockOSThread()
		if err = unix.Setns(int(file.Fd()), unix.CLONE_NEWNET); err == nil {
			socket, err = open()
		}
	}()
	<-done
	return socket, err
}

// dial needs an IP address, because a name would be looked up on other threads.
func (n netns) dial(ctx context.Context, network, address string) (net.Conn, error) {
	return within(n, func() (net.Conn, error) { return new(net.Dialer).DialContext(ctx, network, address) })
}

// listen accepts TCP connections until ctx ends.
func (n netns) listen(ctx context.Context, address string) (net.Listener, error) {
	listener, err := within(n, func() (net.Listener, error) { return new(net.ListenConfig).Listen(ctx, "tcp4", address) })
	if err == nil {
		context.AfterFunc(ctx, func() { listener.Close() })
	}
	return listener, err
}

// relay passes connections from a loopback port of the namespace to an address of the router, and returns the port. The API
// servers listen on the router's loopback, and their certificates are valid only for 127.0.0.1.
func (n netns) relay(ctx context.Context, target string) (int, error) {
	listener, err := n.listen(ctx, "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	go func() {
		for {
			front, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer front.Close()
				back, err := router.dial(ctx, "tcp", target)
				if err != nil {
					return
				}
				// Either side ends a copy by hanging up, and the other then learns of it.
				go func() {
					defer back.Close()
					_, _ = io.Copy(back, front)
				}()
				_, _ = io.Copy(front, back)
			}()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port, nil
}
