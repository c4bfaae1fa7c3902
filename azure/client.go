// Package azure is the provider's ARM client: resource ids, calls, the observation cache and the classes of error.
package azure

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	armruntime "github.com/Azure/azure-sdk-for-go/sdk/azcore/arm/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"k8s.io/utils/clock"

	"github.com/capaks/cluster-api-provider-aks/azure/budget"
	"github.com/capaks/cluster-api-provider-aks/internal/metrics"
)

// maxResponseBytes is far above a page of a thousand virtual machines.
const maxResponseBytes = 64 << 20

// Options configure a Connector.
type Options struct {
	Transport policy.Transporter
	Clock     clock.PassiveClock
	// Version goes into the User-Agent.
	Version string
	// CallTimeout is the deadline of one call.
	CallTimeout time.Duration
	// Poll is how often a running operation is polled.
	Poll time.Duration
	// Resync is how often a resource that no list confirms is read again at rest.
	Resync time.Duration
	// FirstLists lets a list of the subscription answer the first reads after a start.
	FirstLists bool
	// BudgetShare is the part of Azure's request limits that is ours to use. 0 means no limit.
	BudgetShare float64
}

// Connector holds what all clients share: the transport, the cache of reads, the request budget, and the pauses that
// Azure has asked for.
type Connector struct {
	options      Options
	observations *observations
	pauses       *pauses
	budget       *budget.Budget
	timeouts     timeouts
	firstLists   firstLists
	// clients counts the clients made so far.
	clients atomic.Uint64
}

// NewConnector returns a Connector that has observed nothing yet.
func NewConnector(options Options) *Connector {
	return &Connector{
		options:      options,
		observations: newObservations(options.Clock, 2*options.Resync),
		firstLists:   firstLists{over: !options.FirstLists},
		budget:       budget.New(options.Clock, options.BudgetShare),
		pauses:       &pauses{clock: options.Clock, current: map[pauseScope]pause{}},
	}
}

// Now is the time by the Connector's clock.
func (c *Connector) Now() time.Time { return c.options.Clock.Now() }

// Client calls ARM as one identity, for one reconcile. It is cheap to make, and not for concurrent use.
type Client struct {
	*Connector
	pipeline runtime.Pipeline
	endpoint *url.URL
	identity string
	secrets  []func() []string

	// Urgent is set while the reconcile works on a change and is not just a background check. Urgent calls may use the
	// budget's reserve. Writes, and the reads just before them, are always urgent.
	Urgent bool
	// NewEdit is set if a control plane matched Azure until the edit that this reconcile is the first to see.
	NewEdit bool
	// ResyncStart is when the current resync period began. Only a Seldom query uses a cached read from before that time.
	ResyncStart time.Time
	// FullCheck is set during the one resync period of a day in which everything is read, whatever the lists show.
	FullCheck bool

	trail *trail
}

// trail is what one reconcile has done. The copies of its client share it.
type trail struct {
	serial uint64
	// drawn holds the buckets from which it has taken a token.
	drawn    map[budget.Bucket]bool
	readings []Reading
	wrote    bool
}

// Fork returns a client of the same identity for another piece of work. It carries over none of this reconcile's state:
// its urgency, its resync period, its use of the budget and its secrets to conceal.
func (c *Client) Fork() *Client {
	return &Client{
		Connector: c.Connector, pipeline: c.pipeline, endpoint: c.endpoint, identity: c.identity,
		trail: &trail{serial: c.clients.Add(1), drawn: map[budget.Bucket]bool{}},
	}
}

// Connect returns a client for a credential. Clients with the same identity key share their observations.
func (c *Connector) Connect(credential azcore.TokenCredential, in cloud.Configuration, identity string) (*Client, error) {
	endpoint, err := url.Parse(in.Services[cloud.ResourceManager].Endpoint)
	if err != nil {
		return nil, fmt.Errorf("reading the ARM endpoint: %w", err)
	}
	options := &arm.ClientOptions{
		// The SDK's retries and its provider registration are off because both sleep, and a retry would repeat a PUT.
		ClientOptions:         policy.ClientOptions{Cloud: in, Transport: c.options.Transport, Retry: policy.RetryOptions{MaxRetries: -1}},
		DisableRPRegistration: true,
	}
	pipeline, err := armruntime.NewPipeline("cluster-api-provider-aks", c.options.Version, credential, runtime.PipelineOptions{}, options)
	if err != nil {
		return nil, fmt.Errorf("making the ARM pipeline: %w", err)
	}
	return (&Client{Connector: c, pipeline: pipeline, endpoint: endpoint, identity: identity}).Fork(), nil
}

// Identity is the key that the client was made with.
func (c *Client) Identity() string { return c.identity }

// Request is one ARM call.
type Request struct {
	Method     string
	ID         ID
	APIVersion string
	Query      url.Values
	Header     map[string]string
	Body       []byte

	// urgent and background each take the place of the client's own urgency.
	urgent, background bool
	// isOperation is set when the call reads an operation's URL, and laterPage when it follows a nextLink.
	isOperation, laterPage bool
}

// Response is a successful answer.
type Response struct {
	Status        int
	Body          []byte
	CorrelationID string
	// Operation is the URL of the operation that the call started, if any.
	Operation string
}

// Write makes a call that changes Azure. Whatever the answer is, it drops the cached reads that the call may have
// outdated.
func (c *Client) Write(ctx context.Context, request Request) (Response, error) {
	request.urgent, c.trail.wrote = true, true
	response, err := c.send(ctx, request, c.url(request))
	c.Forget(request.ID)
	refusal, refused := errors.AsType[*ResponseError](err)
	if refused && (refusal.Status == http.StatusNotFound || refusal.Status == http.StatusBadRequest) {
		// Something that the resource depends on may have gone since it was last seen.
		c.Forget(request.ID.Group())
	}
	return response, err
}

func (c *Client) url(request Request) string {
	query := url.Values{"api-version": {request.APIVersion}}
	for name, values := range request.Query {
		query[name] = values
	}
	target := *c.endpoint
	target.Path = strings.TrimSuffix(target.Path, "/") + request.ID.String()
	target.RawQuery = query.Encode()
	return target.String()
}

// follow GETs a URL that Azure has returned. The URL is signed, so it is sent unchanged, but only to ARM's own host.
func (c *Client) follow(ctx context.Context, request Request, link string) (Response, error) {
	target, err := url.Parse(link)
	if err != nil || target.Scheme != c.endpoint.Scheme || !strings.EqualFold(target.Hostname(), c.endpoint.Hostname()) ||
		cmp.Or(target.Port(), "443") != cmp.Or(c.endpoint.Port(), "443") {
		return Response{}, fmt.Errorf("a link in Azure's answer about %s leads away from %s, so it is not followed",
			request.ID.Short(), c.endpoint.Host)
	}
	request.Method = http.MethodGet
	return c.send(ctx, request, link)
}

func (c *Client) send(ctx context.Context, request Request, target string) (Response, error) {
	if err := cmp.Or(request.ID.invalid, c.pauses.check(c.identity, request)); err != nil {
		return Response{}, unsentError{err}
	}
	if err := c.draw(request); err != nil {
		return Response{}, unsentError{err}
	}
	ctx, cancel := context.WithTimeout(ctx, c.options.CallTimeout)
	defer cancel()

	started := time.Now()
	answer, body, err := c.exchange(ctx, request, target)
	recordMetrics(request, answer.StatusCode, time.Since(started))
	c.timeouts.record(request.ID, errors.Is(ctx.Err(), context.DeadlineExceeded))
	if err != nil {
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err // Its text holds the URL, which can be kilobytes of signature.
		}
		return Response{}, fmt.Errorf("calling Azure to %s %s: %w", request.Method, request.ID.Short(), err)
	}
	correlationID := answer.Header.Get("x-ms-correlation-request-id")
	if answer.StatusCode >= http.StatusMultipleChoices {
		concealer := c
		if request.Method == http.MethodGet && answer.StatusCode == http.StatusNotFound {
			concealer = c.Fork() // This answer quotes no request, and it is too common to work out the secrets for.
		}
		refusal := &ResponseError{
			Method: request.Method, ID: request.ID, Status: answer.StatusCode, Body: concealer.Conceal(parseErrorBody(body)),
			RetryAfter: c.retryAfter(answer.Header.Get("Retry-After")), CorrelationID: correlationID,
		}
		return Response{}, c.pauses.start(c.identity, request, refusal, answer.Header)
	}
	return Response{
		Status: answer.StatusCode, Body: body, CorrelationID: correlationID,
		Operation: cmp.Or(answer.Header.Get("Azure-AsyncOperation"), answer.Header.Get("Location")),
	}, nil
}

func recordMetrics(request Request, status int, took time.Duration) {
	label := "error"
	if status != 0 {
		label = strconv.Itoa(status)
	}
	metrics.Requests.WithLabelValues(request.operation(), label).Inc()
	metrics.RequestDuration.WithLabelValues(request.operation()).Observe(took.Seconds())
}

type answerHead struct {
	StatusCode int
	Header     http.Header
}

func (c *Client) exchange(ctx context.Context, request Request, target string) (answerHead, []byte, error) {
	call, err := runtime.NewRequest(ctx, request.Method, target)
	if err != nil {
		return answerHead{}, nil, err
	}
	runtime.SkipBodyDownload(call)
	call.Raw().Header.Set("Accept", "application/json")
	for name, value := range request.Header {
		call.Raw().Header.Set(name, value)
	}
	if request.Body != nil {
		if err := call.SetBody(streaming.NopCloser(bytes.NewReader(request.Body)), "application/json"); err != nil {
			return answerHead{}, nil, err
		}
	}
	answer, err := c.pipeline.Do(call)
	if err != nil {
		return answerHead{}, nil, err
	}
	defer func() { _ = answer.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(answer.Body, maxResponseBytes+1))
	if len(body) > maxResponseBytes {
		err = fmt.Errorf("the answer is larger than %d MiB", maxResponseBytes>>20)
	}
	return answerHead{answer.StatusCode, answer.Header}, body, err
}

// retryAfter parses the header as seconds or as a date. It caps the result, so that one absurd value cannot stop a
// subscription for days.
func (c *Client) retryAfter(header string) time.Duration {
	const longest = time.Hour
	if seconds, err := strconv.Atoi(header); err == nil {
		return time.Duration(min(max(seconds, 0), int(longest.Seconds()))) * time.Second
	}
	if at, err := http.ParseTime(header); err == nil {
		return min(max(at.Sub(c.options.Clock.Now()), 0), longest)
	}
	return 0
}
