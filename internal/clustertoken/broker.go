package clustertoken

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
)

// idleLimit is how long a cluster is remembered after it was last asked about.
const (
	// idleLimit is how long the Broker remembers a cluster that nobody asks about.
	idleLimit = 2 * Lifetime
	// handoverLimit is how long a new token waits to be collected. After that it is dropped, and another is requested.
	handoverLimit = Lifetime / 10
)

// ErrPending says that an exchange is under way, and that none has failed before it.
var ErrPending = errors.New("the cluster has been asked for a token")

// Options configure a Broker.
type Options struct {
	Clock clock.PassiveClock
	// Timeout bounds one exchange.
	Timeout time.Duration
	// FirstRetry is the wait after a failure. It doubles with each further one, up to LastRetry.
	FirstRetry, LastRetry time.Duration
	// Wake is called when an exchange has ended, from its goroutine.
	Wake func(types.NamespacedName)
	// Transport and Go are for tests. If set, they replace the network and the go statement.
	Transport Transport
	Go        func(func())
}

// Broker runs exchanges in the background, so that its callers never wait for a cluster. Each cluster has at most one at
// a time. There is no limit across clusters, since the slow ones would use it up. It is safe for concurrent use.
type Broker struct {
	options Options

	mu        sync.Mutex
	clusters  map[types.NamespacedName]*clusterState
	lastSweep time.Time
}

// Request asks one cluster for a token.
type Request struct {
	// Endpoint receives the credential's token, so it must come from Azure and not from a user.
	Endpoint   Endpoint
	Credential azcore.TokenCredential
	// Revision must change whenever something else makes an earlier result invalid, such as a change of credential.
	Revision string
}

// clusterState holds the progress and the result of the latest request for one cluster.
type clusterState struct {
	endpoint  Endpoint
	revision  string
	lastAsked time.Time

	// cancel is set while an exchange runs.
	cancel context.CancelFunc

	// token is the result of a successful exchange. It is handed over only before freshUntil.
	token      Token
	freshUntil time.Time

	// err is the last failure, or ErrPending. The next exchange starts at retryAt, which is backoff after that failure.
	err     error
	backoff time.Duration
	retryAt time.Time
}

// NewBroker returns a Broker that knows no cluster.
func NewBroker(options Options) *Broker {
	if options.Transport == nil {
		options.Transport = overTLS
	}
	if options.Go == nil {
		options.Go = func(f func()) { go f() }
	}
	return &Broker{options: options, clusters: map[types.NamespacedName]*clusterState{}}
}

// Token returns a cluster's new token if one is ready, and hands each token over only once. Otherwise it starts an exchange if one
// is due, and returns an error and the time at which to call again, unless Wake comes first. The same failure is returned until
// another attempt has ended, so that a condition which shows it does not flap.
func (b *Broker) Token(ctx context.Context, key types.NamespacedName, request Request) (Token, time.Time, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.options.Clock.Now()
	if now.Sub(b.lastSweep) > idleLimit {
		b.lastSweep = now
		maps.DeleteFunc(b.clusters, func(_ types.NamespacedName, c *clusterState) bool { return now.Sub(c.lastAsked) > idleLimit })
	}
	c := b.clusters[key]
	if c == nil || c.endpoint != request.Endpoint || c.revision != request.Revision {
		b.forget(key)
		c = &clusterState{endpoint: request.Endpoint, revision: request.Revision, err: ErrPending}
		b.clusters[key] = c
	}
	c.lastAsked = now

	if c.err == nil {
		if now.Before(c.freshUntil) {
			delete(b.clusters, key)
			return c.token, time.Time{}, nil
		}
		c.token, c.err = Token{}, ErrPending
	}
	if c.cancel == nil && !now.Before(c.retryAt) {
		b.start(ctx, key, c, request)
	}
	if c.cancel != nil {
		return Token{}, now.Add(b.options.Timeout), c.err
	}
	return Token{}, c.retryAt, c.err
}

// start runs an exchange in the background, where it outlives the caller's context. The caller must hold the lock.
func (b *Broker) start(ctx context.Context, key types.NamespacedName, c *clusterState, request Request) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), b.options.Timeout)
	c.cancel = cancel
	b.options.Go(func() {
		defer cancel()
		token, err := exchange(ctx, b.options.Transport, request.Endpoint, request.Credential)

		b.mu.Lock()
		now := b.options.Clock.Now()
		wanted := b.clusters[key] == c
		c.cancel = nil
		c.token, c.err = token, err
		c.freshUntil = now.Add(handoverLimit)
		if err != nil {
			c.backoff = min(max(2*c.backoff, b.options.FirstRetry), b.options.LastRetry)
			c.retryAt = now.Add(c.backoff)
		}
		b.mu.Unlock()
		if wanted {
			b.options.Wake(key)
		}
	})
}

// Forget cancels a cluster's exchange, and drops its result.
func (b *Broker) Forget(key types.NamespacedName) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.forget(key)
}

func (b *Broker) forget(key types.NamespacedName) {
	if c := b.clusters[key]; c != nil && c.cancel != nil {
		c.cancel()
	}
	delete(b.clusters, key)
}
