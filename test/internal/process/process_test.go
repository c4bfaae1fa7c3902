package process_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/capaks/cluster-api-provider-aks/test/internal/process"
)

const scratchVariable = "PROCESS_TEST_SCRATCH"

// With scratchVariable set, the test binary is a parent whose child and grandchild share its standard output.
func TestMain(m *testing.M) {
	scratch := os.Getenv(scratchVariable)
	if scratch == "" {
		os.Exit(m.Run())
	}
	group, err := process.NewGroup(scratch)
	if err == nil {
		cmd := group.Command(context.Background(), "sh", "-c", "sleep 600 & echo started; wait")
		cmd.Stdout = os.Stdout
		err = cmd.Run()
	}
	fmt.Println(err)
	group.Close()
}

func TestNothingOutlivesAKilledParent(t *testing.T) {
	g := NewWithT(t)
	scratch := t.TempDir()
	parent := exec.CommandContext(t.Context(), os.Args[0])
	parent.Env = append(os.Environ(), scratchVariable+"="+scratch)
	stdout, err := parent.StdoutPipe()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(parent.Start()).To(Succeed())
	output := bufio.NewReader(stdout)
	g.Expect(output.ReadString('\n')).To(Equal("started\n"))

	g.Expect(parent.Process.Kill()).To(Succeed())

	// The pipe ends only when the last process that holds it has.
	ended := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, output)
		close(ended)
	}()
	g.Eventually(ended, "1m").Should(BeClosed())
	g.Expect(scratch).NotTo(BeADirectory())
	g.Expect(parent.Wait()).To(MatchError("signal: killed"))
}

func TestClosedGroupHasNoProcessesAndStartsNone(t *testing.T) {
	g := NewWithT(t)
	group, err := process.NewGroup(t.TempDir())
	g.Expect(err).NotTo(HaveOccurred())
	spec := process.Spec{Path: "sleep", Args: []string{"600"}, Log: filepath.Join(t.TempDir(), "log")}
	child, err := group.Start(spec)
	g.Expect(err).NotTo(HaveOccurred())

	group.Close()

	g.Expect(child.Exited()).To(BeClosed())
	g.Expect(group.Start(spec)).Error().To(MatchError(ContainSubstring("stopped")))
}

func TestProcessThatEndsBeforeItIsReadyIsQuotedAndSawNoInheritedVariable(t *testing.T) {
	g := NewWithT(t)
	t.Setenv("AZURE_CLIENT_SECRET", "the user's own")
	group, err := process.NewGroup(t.TempDir())
	g.Expect(err).NotTo(HaveOccurred())
	defer group.Close()
	child, err := group.Start(process.Spec{
		Path: "sh", Args: []string{"-c", `echo "secret=[$AZURE_CLIENT_SECRET]"; exit 3`}, Log: filepath.Join(t.TempDir(), "log"),
	})
	g.Expect(err).NotTo(HaveOccurred())

	err = child.Await(t.Context(), func(context.Context) error { return errors.New("not yet") })

	g.Expect(err).To(MatchError(And(ContainSubstring("exit status 3"), ContainSubstring("secret=[]"))))
}
