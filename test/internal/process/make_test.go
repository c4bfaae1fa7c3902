package process_test

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestNoServerOutlivesAStoppedMake(t *testing.T) {
	for way, c := range map[string]struct {
		signal syscall.Signal
		// toGroup sends the signal to make's whole process group, as a terminal does.
		toGroup bool
		flags   string
	}{
		"Ctrl-C":               {signal: syscall.SIGINT, toGroup: true},
		"SIGTERM to make":      {signal: syscall.SIGTERM},
		"SIGKILL to make":      {signal: syscall.SIGKILL},
		"SIGKILL to its group": {signal: syscall.SIGKILL, toGroup: true},
		"a test's timeout":     {flags: "-timeout=10ms"},
	} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			g := NewWithT(t)
			// Every process below make inherits this pipe, so it ends only when the last of them has.
			reader, writer, err := os.Pipe()
			g.Expect(err).NotTo(HaveOccurred())
			defer reader.Close()
			run := exec.CommandContext(t.Context(), "make", "-C", "../../..", "test-unit",
				"PACKAGES=./test/internal/process/testdata/hang", "TEST_FLAGS="+c.flags)
			// It must not take itself for a part of the make that runs this test.
			run.Env = append(os.Environ(), "MAKE_PID=", "MAKEFLAGS=")
			run.ExtraFiles = []*os.File{writer}
			run.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			g.Expect(run.Start()).To(Succeed())
			g.Expect(writer.Close()).To(Succeed())
			output := bufio.NewReader(reader)
			g.Expect(output.ReadString('\n')).To(Equal("started\n"))

			if c.signal != 0 {
				target := run.Process.Pid
				if c.toGroup {
					target = -target
				}
				g.Expect(syscall.Kill(target, c.signal)).To(Succeed())
			}

			g.Expect(run.Wait()).NotTo(Succeed())
			g.Expect(reader.SetReadDeadline(time.Now().Add(time.Minute))).To(Succeed())
			g.Expect(io.ReadAll(output)).To(BeEmpty())
		})
	}
}
