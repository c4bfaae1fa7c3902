package members

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
)

func kubeconfig(server, user string) []byte {
	return fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Config", "current-context": "x",
		"contexts": [{"name": "x", "context": {"cluster": "x", "user": "x"}}],
		"clusters": [{"name": "x", "cluster": {"server": %q, "certificate-authority": "/ca.crt"}}],
		"users": [{"name": "x", "user": %s}]}`, server, user)
}

func TestOnlyInlineCredentialsAreUsed(t *testing.T) {
	g := NewWithT(t)
	const url = "https://member.invalid"
	g.Expect(readKubeconfig("a", kubeconfig(url, `{"token": "secret", "tokenFile": "/token"}`))).To(Equal(access{server{url: url}, "secret"}))
	g.Expect(readKubeconfig("a", kubeconfig(url, `{"client-certificate-data": "YQ==", "client-key-data": "Yg=="}`))).
		To(Equal(access{server: server{url: url, cert: "a", key: "b"}}))

	for _, c := range []struct {
		data []byte
		want string
	}{
		{nil, "does not exist"},
		{[]byte("token: [secret"), "does not hold a kubeconfig"},
		{[]byte("{}"), "needs a current-context"},
		{kubeconfig("http://member.invalid", `{"token": "secret"}`), "https://"},
		{kubeconfig(url, `{"exec": {"command": "kubelogin"}}`), "plugins are not run"},
		{kubeconfig(url, `{"tokenFile": "/token"}`), "files are not read"},
	} {
		_, err := readKubeconfig("a", c.data)
		g.Expect(err).To(MatchError(And(ContainSubstring("a-kubeconfig"), ContainSubstring(c.want), Not(ContainSubstring("secret")))))
	}
}
