//go:build e2e

package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync"

	"github.com/hashicorp/consul/api"

	"github.com/capaks/cluster-api-provider-aks/test/tools"
)

// consulRootToken may do everything on a server with ACLs. The others ignore it.
const consulRootToken = "11111111-1111-1111-1111-111111111111"

// consulServer is a real Consul in development mode.
type consulServer struct {
	*tools.Server
	address, dns string
	api          *api.Client
}

// These servers are shared, since every name in a test holds that of its rig. They end with the process.
var (
	consulOpen    = sync.OnceValues(func() (*consulServer, error) { return consulStart("open", false) })
	consulGuarded = sync.OnceValues(func() (*consulServer, error) { return consulStart("guarded", true) })
)

var consulPath = sync.OnceValues(func() (string, error) { return tools.Path(background, "consul") })

func consulStart(node string, acls bool) (*consulServer, error) {
	path, err := consulPath()
	if err != nil {
		return nil, err
	}
	ports := map[string]int{"serf_wan": -1, "https": -1, "grpc": -1, "grpc_tls": -1}
	for _, name := range []string{"http", "dns", "server", "serf_lan"} {
		if ports[name], err = tools.FreePort(background); err != nil {
			return nil, err
		}
	}
	numbers, err := json.Marshal(ports)
	if err != nil {
		return nil, err
	}
	args := []string{
		"agent", "-dev", "-bind=127.0.0.1", "-client=127.0.0.1", "-log-level=warn", "-node=" + node,
		"-hcl=disable_update_check=true", "-hcl=connect { enabled=false }", `-hcl={"ports":` + string(numbers) + "}",
	}
	if acls {
		args = append(args, fmt.Sprintf(`-hcl=acl { enabled=true default_policy="deny" tokens { initial_management=%q } }`, consulRootToken))
	}
	at := func(port string) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(ports[port])) }
	s := &consulServer{address: at("http"), dns: at("dns")}
	s.api, err = api.NewClient(&api.Config{Scheme: "http", Address: s.address, Token: consulRootToken, HttpClient: &http.Client{Timeout: patience}})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(background, patience)
	defer cancel()
	// The agent's check appears once there is a leader, and can be read once the token exists.
	s.Server, err = tools.Serve(ctx, path, args, []string{}, func(ctx context.Context) error {
		checks, _, err := s.api.Health().Node(node, new(api.QueryOptions).WithContext(ctx))
		if err == nil && len(checks) == 0 {
			return errors.New("the agent has not registered itself")
		}
		return err
	})
	return s, err
}

// resolver asks only this server.
func (s *consulServer) resolver() *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, s.dns)
	}}
}
