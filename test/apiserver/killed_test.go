package apiserver_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/capaks/cluster-api-provider-aks/test/apiserver"
)

const victimVariable = "APISERVER_TEST_VICTIM"

// With victimVariable set, the test binary starts a server, writes its address to file 3 and waits to be killed.
func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	if os.Getenv(victimVariable) == "" {
		os.Exit(m.Run())
	}
	server, err := apiserver.Start(apiserver.Options{})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Fprintln(os.NewFile(3, "pipe"), strings.TrimPrefix(server.Config.Host, "https://"))
	_, _ = io.Copy(io.Discard, os.Stdin)
	_ = server.Stop()
}

func TestAKilledTestLeavesNeitherEtcdNorKubeAPIServerBehind(t *testing.T) {
	g := NewWithT(t)
	// Both servers inherit this pipe, so it ends only when they have.
	reader, writer, err := os.Pipe()
	g.Expect(err).NotTo(HaveOccurred())
	defer reader.Close()
	victim := exec.CommandContext(t.Context(), os.Args[0])
	victim.Env = append(os.Environ(), victimVariable+"=true", "TMPDIR="+t.TempDir())
	victim.ExtraFiles, victim.Stderr = []*os.File{writer}, os.Stderr
	g.Expect(victim.StdinPipe()).Error().NotTo(HaveOccurred())
	g.Expect(victim.Start()).To(Succeed())
	g.Expect(writer.Close()).To(Succeed())
	output := bufio.NewReader(reader)
	address, err := output.ReadString('\n')
	g.Expect(err).NotTo(HaveOccurred())
	connect := func() error {
		connection, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimSpace(address))
		if err != nil {
			return err
		}
		return connection.Close()
	}
	g.Expect(connect()).To(Succeed())

	g.Expect(victim.Process.Kill()).To(Succeed())

	g.Expect(victim.Wait()).To(MatchError("signal: killed"))
	g.Expect(reader.SetReadDeadline(time.Now().Add(time.Minute))).To(Succeed())
	g.Expect(io.ReadAll(output)).To(BeEmpty())
	g.Eventually(connect, time.Minute).ShouldNot(Succeed())
}
