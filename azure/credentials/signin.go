package credentials

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
)

// refusalMemory is how long a refusal is cached, so that many clusters with one wrong secret ask Entra ID only once.
const refusalMemory = 5 * time.Second

// signIn wraps a credential. It replaces azidentity's errors, which span many lines and differ each time, with errors
// that fit a condition.
type signIn struct {
	inner    azcore.TokenCredential
	identity types.NamespacedName
	kind     infrav1.IdentityType
	clock    clock.PassiveClock

	// turn admits one caller at a time and guards refusals. Unlike azidentity's mutex, it lets a caller give up.
	turn chan struct{}
	// refusals is keyed by scopes, since Entra may refuse one resource and grant another.
	refusals map[string]refusal
}

type refusal struct {
	message string
	until   time.Time
}

func newSignIn(inner azcore.TokenCredential, data *signInData, clk clock.PassiveClock) *signIn {
	return &signIn{
		inner: inner, identity: data.identity, kind: data.kind, clock: clk,
		turn: make(chan struct{}, 1), refusals: map[string]refusal{},
	}
}

// GetToken implements azcore.TokenCredential.
func (s *signIn) GetToken(ctx context.Context, opts policy.TokenRequestOptions) (azcore.AccessToken, error) {
	if len(opts.Scopes) == 0 {
		return azcore.AccessToken{}, s.errorf("no scope was asked for")
	}
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return azcore.AccessToken{}, s.errorf("%w", ctx.Err())
	}
	scopes := strings.Join(opts.Scopes, " ")
	if !s.clock.Now().Before(s.refusals[scopes].until) {
		last := &attempt{}
		token, err := s.inner.GetToken(context.WithValue(ctx, attemptKey{}, last), opts)
		if err == nil {
			return token, nil
		}
		if !s.refused(last) {
			return azcore.AccessToken{}, s.failure(ctx, last)
		}
		s.refusals[scopes] = refusal{message: s.refusalMessage(last), until: s.clock.Now().Add(refusalMemory)}
	}
	return azcore.AccessToken{}, azure.Stalled(infrav1.AuthenticationFailedReason, "%s", s.refusals[scopes].message)
}

// refused reports whether asking again would get the same answer.
func (s *signIn) refused(last *attempt) bool {
	switch last.status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests:
		return false
	case http.StatusNotFound, http.StatusGone: // The metadata service answers so while it is being updated.
		return s.kind != infrav1.UserAssignedMSI
	default:
		return last.status >= 400 && last.status < 500
	}
}

func (s *signIn) refusalMessage(last *attempt) string {
	return fmt.Sprintf("%s refused AzureClusterIdentity %s (%s): %s", s.server(), s.identity,
		cmp.Or(last.code, fmt.Sprintf("HTTP %d", last.status)), cmp.Or(remedyByCode[last.code], remedyByType[s.kind]))
}

// failure describes an attempt that ended with neither a token nor a refusal.
func (s *signIn) failure(ctx context.Context, last *attempt) error {
	switch {
	case last.tokenFileErr != nil:
		return last.tokenFileErr
	case ctx.Err() != nil:
		return s.errorf("%w", ctx.Err())
	case last.transportErr != nil:
		// The outer errors add local port numbers, which differ each time.
		cause := last.transportErr
		for errors.Unwrap(cause) != nil {
			cause = errors.Unwrap(cause)
		}
		return s.errorf("cannot reach %s: %w", s.server(), cause)
	case last.status >= 300:
		return s.errorf("%s answered HTTP %d", s.server(), last.status)
	default:
		return s.errorf("%s gave no usable answer", s.server())
	}
}

func (s *signIn) server() string {
	if s.kind == infrav1.UserAssignedMSI {
		return "the managed identity endpoint"
	}
	return "Entra ID"
}

func (s *signIn) errorf(format string, args ...any) error {
	return fmt.Errorf("signing in as AzureClusterIdentity %s: %w", s.identity, fmt.Errorf(format, args...))
}

// attempt is what happened last during one GetToken. azidentity flattens most of it into text.
type attempt struct {
	status       int
	code         string // such as AADSTS7000215
	transportErr error
	tokenFileErr error
}

type attemptKey struct{}

func attemptIn(ctx context.Context) *attempt {
	if a, ok := ctx.Value(attemptKey{}).(*attempt); ok {
		return a
	}
	return &attempt{}
}

// recorder is the pipeline policy that fills in the attempt.
type recorder struct{}

var codePattern = regexp.MustCompile(`AADSTS\d{1,10}`)

// Do implements policy.Policy.
func (recorder) Do(req *policy.Request) (*http.Response, error) {
	last := attemptIn(req.Raw().Context())
	resp, err := req.Next()
	*last = attempt{transportErr: err}
	if err != nil {
		return resp, err
	}
	last.status = resp.StatusCode
	if last.status >= 400 {
		body, _ := runtime.Payload(resp) // The status alone decides; the code only refines the remedy.
		last.code = string(codePattern.Find(body))
	}
	return resp, nil
}
