// Package registries makes each service registry of a ClusterSet a peer of its members. It holds what all kinds of registry have in
// common: whose entries may be changed, when, and what the status says. A Client for each kind knows the format and the calls.
package registries

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/plan"
)

// Client speaks to one registry. Its methods may be called concurrently. An answer that may be incomplete for lack of rights is an error.
type Client interface {
	// Entries returns a Service's instances in the registry's format. If it leaves some out, the Problem says why.
	Entries(service types.NamespacedName, writer string, instances []plan.Instance) ([]Entry, *Problem)
	// Name returns what a Service is called in the registry, in the form of RegistryImport.From.
	Name(service types.NamespacedName) string
	// Namesakes returns the other Services that would have the same name in the registry.
	Namesakes(service types.NamespacedName) []types.NamespacedName

	// Scan returns all entries that bear the set's name. It may lag behind writes. If only some cannot be read for lack of
	// rights, it returns the others together with the error.
	Scan(ctx context.Context) (map[types.NamespacedName][]Entry, error)
	// ScanPeriod is how often Scan can be afforded.
	ScanPeriod() time.Duration
	// Read returns the present entries of a Service, and all others whose ids ours could collide with. It also returns how many
	// more the service can take.
	Read(ctx context.Context, service types.NamespacedName) (entries []Entry, room int, err error)
	// Register creates or replaces an entry, and returns once that has taken effect.
	Register(ctx context.Context, service types.NamespacedName, entry Entry) error
	// Deregister removes an entry, if it exists, and returns once that has taken effect.
	Deregister(ctx context.Context, service types.NamespacedName, entry Entry) error
	// Tidy removes whatever existed only to hold entries, and was found empty by the last Scan.
	Tidy(ctx context.Context, ours func(Mark) bool) error

	// Watch returns the instances of a listed service. With the cursor of an earlier answer, it first waits until they may have changed.
	Watch(ctx context.Context, listed setv1.RegistryImport, cursor uint64) (found []Found, next uint64, err error)

	// Close releases the client's connections.
	Close()
}

// Dialer returns the client of a registry without contacting it. secret is nil if the registry names no Secret.
type Dialer func(ctx context.Context, set types.NamespacedName, spec setv1.Registry, secret map[string][]byte) (Client, error)

// Mark says who wrote an entry. It is empty for entries that no ClusterSet wrote.
type Mark struct {
	// Set is the ClusterSet's namespace and name, and Writer its plan.Registration.Writer.
	Set, Writer string
	// Cluster and Identity are the member's.
	Cluster, Identity string
}

// Entry is what a registry stores for an endpoint.
type Entry struct {
	// ID is unique within a service.
	ID   string
	Mark Mark
	// Fields holds all that is stored, under names that the Client chooses.
	Fields map[string]string
}

func (e Entry) equal(other Entry) bool { return e.ID == other.ID && maps.Equal(e.Fields, other.Fields) }

// Found is an instance of a listed service.
type Found struct {
	plan.Instance
	Mark Mark
}

// These are the reasons that a Problem can have.
const (
	// ConnectionFailed and Throttled pass by themselves, and say nothing about the Service that met them.
	ConnectionFailed = "ConnectionFailed"
	Throttled        = "Throttled"

	AccessDenied        = "AccessDenied"
	CredentialsUnusable = "CredentialsUnusable"
	LimitExceeded       = "LimitExceeded"
	NameTaken           = "NameTaken"
	NotFound            = "NotFound"
	// Rejected means that the registry does not take an entry or a request as it is.
	Rejected = "Rejected"

	instancesLeftOut = "InstancesLeftOut"
)

// ErrUnfinished is joined to the error of a registration that may still take effect.
var ErrUnfinished = errors.New("the write may still take effect")

// Problem is an error with a reason for a status. Its message holds no credential.
type Problem struct{ Reason, Message string }

func (p *Problem) Error() string { return p.Message }

// Problemf returns a Problem.
func Problemf(reason, format string, args ...any) *Problem {
	return &Problem{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// asProblem returns nil for nil. It limits how much text a registry can put into a status.
func asProblem(err error) *Problem {
	if err == nil {
		return nil
	}
	known, ok := errors.AsType[*Problem](err)
	if !ok {
		known = &Problem{Reason: ConnectionFailed, Message: err.Error()}
	}
	return Problemf(known.Reason, "%.600s", known.Message)
}

func (p *Problem) passes() bool {
	return p != nil && (p.Reason == ConnectionFailed || p.Reason == Throttled)
}

// settled returns the old problem if the new one has its reason, because details that vary would rewrite a status at each attempt.
// A denial is the exception, since it must name the next right once the first has been granted.
func settled(old, next *Problem) *Problem {
	if old != nil && next != nil && old.Reason == next.Reason && (next.Reason != AccessDenied || old.Message == next.Message) {
		return old
	}
	return next
}

// SecretText returns a Secret's value without what an editor or a shell adds around it.
func SecretText(secret map[string][]byte, key string) string {
	return strings.Trim(string(secret[key]), "\ufeff \t\r\n")
}

// IsWord reports whether a credential can be sent in a header: it has only printable ASCII characters, and no space.
func IsWord(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

// NewHTTPClient returns a client that follows no redirect, since that would take credentials to another address.
func NewHTTPClient(transport http.RoundTripper, timeout time.Duration) *http.Client {
	return &http.Client{
		Transport: transport, Timeout: timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func byName(a, b types.NamespacedName) int { return cmp.Compare(a.String(), b.String()) }
