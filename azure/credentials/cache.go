// Package credentials turns an AzureClusterIdentity into a cached azidentity credential.
// It reads Kubernetes and never writes to it.
package credentials

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
)

const (
	defaultFederatedTokenFile = "/var/run/secrets/azure/tokens/azure-identity-token"

	// idleLimit is how long an entry outlives its last use; sweepInterval is how often that is checked.
	idleLimit     = 2 * time.Hour
	sweepInterval = time.Minute
)

// Options configures a Cache. The zero value works.
type Options struct {
	// Transport sends the requests for tokens. Nil means azcore's default.
	Transport policy.Transporter
	// CustomCloud replaces every azureEnvironment. It comes from the manager's flags, since nothing on an object may
	// change an endpoint.
	CustomCloud *cloud.Configuration
	// FederatedTokenFile holds the manager's service account token. Empty means $AZURE_FEDERATED_TOKEN_FILE, or else
	// the path where the Deployment projects it.
	FederatedTokenFile string
	// Clock times eviction and remembered refusals. Nil means real time.
	Clock clock.PassiveClock
}

// Credential is an identity in one cloud. Its GetToken returns an *azure.StalledError when the sign-in is refused.
type Credential struct {
	azcore.TokenCredential
	// Cloud has the only endpoints that may be sent its tokens.
	Cloud cloud.Configuration
	// Name is the namespace/name of the AzureClusterIdentity.
	Name string
	// Key changes when the type, cloud, tenant, client or secret content does. It is safe to log.
	// Identities that agree in all of those have the same Key, since Azure shows them the same, and so share their lists.
	// It differs from one Cache to the next, so it must not be stored.
	Key string
}

// Cache hands out credentials, so that all the clusters of an identity share its tokens. It is safe for concurrent use.
type Cache struct {
	reader client.Reader
	opts   Options
	salt   []byte

	mu      sync.Mutex
	entries map[slot]entry
	swept   time.Time
}

// slot is the key of a cache entry. It does not include the secret, so a new credential evicts the one that it
// supersedes.
type slot struct {
	identity  types.NamespacedName
	authority string
}

type entry struct {
	credential *Credential
	used       time.Time
}

// NewCache returns an empty Cache. Every Get reads the identity, its Secret and, for a selector, the Namespace
// through reader, which should therefore be backed by informers.
func NewCache(reader client.Reader, opts Options) *Cache {
	opts.FederatedTokenFile = cmp.Or(opts.FederatedTokenFile, os.Getenv("AZURE_FEDERATED_TOKEN_FILE"), defaultFederatedTokenFile)
	if opts.Clock == nil {
		opts.Clock = clock.RealClock{}
	}
	return &Cache{reader: reader, opts: opts, salt: []byte(rand.Text()), entries: map[slot]entry{}}
}

// IdentityKey names the control plane's identity. The name is empty if it has none.
func IdentityKey(cp *infrav1.AzureManagedControlPlane) types.NamespacedName {
	ref := cp.Spec.IdentityRef
	if ref == nil {
		return types.NamespacedName{Namespace: cp.Namespace}
	}
	return types.NamespacedName{Namespace: cmp.Or(ref.Namespace, cp.Namespace), Name: ref.Name}
}

// Get returns the credential with which cp may write to these scopes of the subscription. It returns the same one for
// as long as nothing changes, and makes no call to Entra ID. An error that a person must fix is an *azure.StalledError.
func (c *Cache) Get(ctx context.Context, cp *infrav1.AzureManagedControlPlane, subscriptionID string, scopes []azure.Scope) (*Credential, error) {
	identity, err := c.Identity(ctx, cp)
	if err != nil {
		return nil, err
	}
	// These come before the Secret is read, so that a namespace which is kept out learns nothing about it.
	if err := CheckNamespace(ctx, c.reader, identity, cp.Namespace); err != nil {
		return nil, err
	}
	if err := CheckScopes(identity, subscriptionID, scopes); err != nil {
		return nil, err
	}
	config, err := c.cloudFor(cp, identity)
	if err != nil {
		return nil, err
	}
	at := slot{identity: client.ObjectKeyFromObject(identity), authority: config.ActiveDirectoryAuthorityHost}
	credential, err := c.credential(ctx, at, identity, config)
	if err != nil {
		return nil, err
	}
	return c.keep(at, credential), nil
}

// Identity returns the AzureClusterIdentity that a control plane names. The caller must not change it: it has a
// finalizer for each cluster, which makes it too large to copy from the cache.
func (c *Cache) Identity(ctx context.Context, cp *infrav1.AzureManagedControlPlane) (*infrav1.AzureClusterIdentity, error) {
	key := IdentityKey(cp)
	if key.Name == "" {
		return nil, azure.Stalled(infrav1.IdentityNotFoundReason,
			"spec.identityRef.name is empty; set it to the name of an AzureClusterIdentity")
	}
	identity := &infrav1.AzureClusterIdentity{}
	switch err := c.reader.Get(ctx, key, identity, client.UnsafeDisableDeepCopy); {
	case apierrors.IsNotFound(err):
		c.forget(key)
		return nil, azure.Stalled(infrav1.IdentityNotFoundReason,
			"AzureClusterIdentity %s does not exist; create it, or correct spec.identityRef", key)
	case err != nil:
		return nil, fmt.Errorf("reading AzureClusterIdentity %s: %w", key, err)
	}
	return identity, nil
}

// credential returns the slot's credential if that is still current, and otherwise builds one.
func (c *Cache) credential(
	ctx context.Context, at slot, identity *infrav1.AzureClusterIdentity, config cloud.Configuration,
) (*Credential, error) {
	data, err := c.load(ctx, identity)
	if err != nil {
		return nil, err
	}
	key := c.key(at, data)
	c.mu.Lock()
	cached := c.entries[at].credential
	c.mu.Unlock()
	if cached != nil && cached.Key == key {
		return cached, nil
	}
	// No lock is held here: decrypting a certificate is slow.
	inner, err := data.credential(config, c.opts)
	if err != nil {
		return nil, err
	}
	return &Credential{TokenCredential: newSignIn(inner, data, c.opts.Clock), Cloud: config, Name: at.identity.String(), Key: key}, nil
}

// key returns a credential's Key. It is a keyed hash, so that it cannot be used to test guesses at a secret.
func (c *Cache) key(at slot, data *signInData) string {
	mac := hmac.New(sha256.New, c.salt)
	parts := []string{at.authority, string(data.kind), data.tenantID, data.clientID, string(data.secret), data.password}
	for _, part := range parts {
		mac.Write(fmt.Appendf(nil, "%d:%s", len(part), part))
	}
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// keep records a use of the credential. If an equal one was stored meanwhile, it returns that one.
func (c *Cache) keep(at slot, credential *Credential) *Credential {
	c.mu.Lock()
	defer c.mu.Unlock()
	if stored := c.entries[at].credential; stored != nil && stored.Key == credential.Key {
		credential = stored
	}
	now := c.opts.Clock.Now()
	c.entries[at] = entry{credential: credential, used: now}
	if now.Sub(c.swept) >= sweepInterval {
		c.swept = now
		maps.DeleteFunc(c.entries, func(_ slot, e entry) bool { return now.Sub(e.used) > idleLimit })
	}
	return credential
}

func (c *Cache) forget(identity types.NamespacedName) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.entries, func(at slot, _ entry) bool { return at.identity == identity })
}

// invalid returns the error for a mistake in the identity or in what it points to.
func invalid(identity types.NamespacedName, format string, args ...any) error {
	return azure.Stalled(infrav1.IdentityInvalidReason, "AzureClusterIdentity %s: %s", identity, fmt.Sprintf(format, args...))
}
