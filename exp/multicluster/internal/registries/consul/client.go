// Package consul is the adapter for Consul's catalog.
package consul

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/consul/api"
	"k8s.io/apimachinery/pkg/types"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/plan"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/registries"
)

const (
	callTimeout = 15 * time.Second
	// anonymousAccessor identifies the token that stands for requests without one.
	anonymousAccessor = "00000000-0000-0000-0000-000000000002"

	rights = `The token needs write on node_prefix "` + nodePrefix + `" and on the exported services, ` +
		"and read on the imported services and their nodes"
)

// These are the keys of the Secret.
const (
	tokenKey = "token"
	caKey    = "ca.crt"
	certKey  = "tls.crt"
	keyKey   = "tls.key"
)

var errHidden error = registries.Problemf(registries.AccessDenied, "Consul hides part of its answer from the token. %s", rights)

// errMalformed stands for an answer with holes in it, which no Consul gives but another server at its address might.
var errMalformed error = registries.Problemf(registries.Rejected, "The answer is not that of a Consul: check consul.address")

type client struct {
	set       types.NamespacedName
	token     string
	transport *http.Transport
	// api makes ordinary calls, and blocking those that wait for a change.
	api, blocking *api.Client

	// writing is read-locked by each registration, so that Tidy cannot remove a node that is being filled.
	writing sync.RWMutex
	mu      sync.Mutex
	// checked holds the nodes that were found fit for entries since the last scan, and empty those in which it found none. Both
	// give each node's mark.
	checked map[string]registries.Mark
	empty   map[string]registries.Mark
}

// Dial returns a client of the Consul that a spec names.
func Dial(set types.NamespacedName, spec setv1.Registry, secret map[string][]byte) (registries.Client, error) {
	c := &client{
		set: set, token: registries.SecretText(secret, tokenKey), transport: http.DefaultTransport.(*http.Transport).Clone(),
		checked: map[string]registries.Mark{},
	}
	var err error
	if c.transport.TLSClientConfig, err = readSecret(spec.SecretName, secret); err != nil {
		return nil, err
	}
	c.transport.MaxIdleConnsPerHost = 16
	address, _ := plan.Endpoint(spec.Consul.Address) // The address was checked when it was allowed.
	newAPI := func(timeout time.Duration) (*api.Client, error) {
		scheme, host, _ := strings.Cut(address, "://")
		return api.NewClient(&api.Config{
			Scheme: scheme, Address: host, Datacenter: spec.Consul.Datacenter, HttpClient: registries.NewHTTPClient(c, timeout),
		})
	}
	if c.api, err = newAPI(callTimeout); err != nil {
		return nil, err
	}
	c.blocking, err = newAPI(blockingWait + callTimeout)
	return c, err
}

// readSecret checks a Secret, and returns the TLS settings that it holds.
func readSecret(name string, secret map[string][]byte) (*tls.Config, error) {
	unusable := func(why string) (*tls.Config, error) {
		return nil, registries.Problemf(registries.CredentialsUnusable, "The Secret %s %s", name, why)
	}
	token, ca := registries.SecretText(secret, tokenKey), registries.SecretText(secret, caKey)
	cert, key := registries.SecretText(secret, certKey), registries.SecretText(secret, keyKey)
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if name != "" && token+ca+cert+key == "" {
		return unusable("needs at least one of the keys token, ca.crt, tls.crt and tls.key")
	}
	if !registries.IsWord(token) {
		return unusable("must hold only the token's SecretID under the key token, as one line of ASCII or UTF-8, not UTF-16")
	}
	if ca != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM([]byte(ca)) {
			return unusable("must hold a certificate in PEM form under the key ca.crt")
		}
	}
	if cert+key != "" {
		pair, err := tls.X509KeyPair([]byte(cert), []byte(key))
		if err != nil {
			return unusable("must hold a certificate and its key, in PEM form, under the keys tls.crt and tls.key")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// RoundTrip sets the token. Consul's library would fall back on one from the add-on's environment, which is not this set's to use.
func (c *client) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Del("X-Consul-Token")
	if c.token != "" {
		request.Header.Set("X-Consul-Token", c.token)
	}
	return c.transport.RoundTrip(request)
}

func (c *client) Close() { c.transport.CloseIdleConnections() }

// explain gives an error of Consul's a reason.
func (c *client) explain(err error) error {
	status, ok := errors.AsType[api.StatusError](err)
	if !ok {
		return err
	}
	body := strings.TrimSpace(status.Body)
	if c.token != "" {
		// A proxy's error page may quote the request.
		body = strings.ReplaceAll(body, c.token, "(the token)")
	}
	switch {
	case strings.Contains(body, "ACL not found"):
		return registries.Problemf(registries.AccessDenied, "Consul does not know the token: put a current token's SecretID, without quotes, in the Secret")
	case strings.Contains(body, "No path to datacenter"):
		return registries.Problemf(registries.ConnectionFailed, "Consul cannot reach the datacenter: check consul.datacenter, in which case matters")
	case status.Code == http.StatusForbidden, status.Code == http.StatusUnauthorized:
		return registries.Problemf(registries.AccessDenied, "Consul answers %.250q. %s", body, rights)
	case status.Code == http.StatusTooManyRequests:
		return registries.Problemf(registries.Throttled, "Consul answers %.250q", body)
	case status.Code >= http.StatusInternalServerError:
		return registries.Problemf(registries.ConnectionFailed, "Consul answers %d %.250q", status.Code, body)
	}
	return registries.Problemf(registries.Rejected, "Consul answers %d %.250q", status.Code, body)
}

// whole returns an error unless a read has succeeded and shows everything that matched it.
func (c *client) whole(meta *api.QueryMeta, err error) error {
	if err == nil && meta.ResultsFilteredByACLs {
		return errHidden
	}
	return c.explain(err)
}

// instances returns a service's instances with their nodes and checks.
func (c *client) instances(service string, options *api.QueryOptions) ([]*api.ServiceEntry, *api.QueryMeta, error) {
	list, meta, err := c.api.Health().Service(service, "", false, options)
	if err := c.whole(meta, err); err != nil {
		return nil, nil, err
	}
	for _, item := range list {
		if item == nil || item.Node == nil || item.Service == nil || slices.Contains(item.Checks, nil) {
			return nil, nil, errMalformed
		}
	}
	return list, meta, nil
}

// nodes returns the nodes that match the options. With errHidden, those are the ones that the token may see.
func (c *client) nodes(options *api.QueryOptions) ([]*api.Node, error) {
	list, meta, err := c.api.Catalog().Nodes(options)
	if slices.Contains(list, nil) {
		return nil, errMalformed
	}
	return list, c.whole(meta, err)
}

// checkToken returns an error if Consul enforces ACLs and does not know the token. Consul answers an anonymous reader with empty
// lists, and does not say that it hid anything.
func (c *client) checkToken(ctx context.Context) error {
	token, _, err := c.api.ACL().TokenReadSelf(new(api.QueryOptions).WithContext(ctx))
	status, _ := errors.AsType[api.StatusError](err)
	switch {
	case status.Code == http.StatusUnauthorized && strings.Contains(status.Body, "ACL support disabled"):
		return nil
	case err == nil && token.AccessorID == anonymousAccessor, status.Code == http.StatusForbidden && c.token == "":
		return registries.Problemf(registries.AccessDenied,
			"Consul has ACLs on: set secretName to a Secret with a token under the key token. %s", rights)
	}
	return c.explain(err)
}

// consistent returns the options of a read that no lagging server may answer.
func consistent(ctx context.Context) *api.QueryOptions {
	return (&api.QueryOptions{RequireConsistent: true}).WithContext(ctx)
}
