// Package cloudmap is the adapter for AWS Cloud Map, in the format of AWS's own Multi-Cluster Services controller.
package cloudmap

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/servicediscovery"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/plan"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/registries"
)

const callTimeout = 15 * time.Second

// These are the keys of the Secret.
const (
	idKey      = "AWS_ACCESS_KEY_ID"
	secretKey  = "AWS_SECRET_ACCESS_KEY"
	sessionKey = "AWS_SESSION_TOKEN"
)

// paces holds the calls a second, and the burst, that each operation keeps to. An account's quotas are shared with all its other
// callers. Where AWS's own controller has a pace, this is the same.
var paces = map[string]struct {
	perSecond rate.Limit
	burst     int
}{
	"ListNamespaces": {0.5, 5}, "CreateHttpNamespace": {0.5, 5},
	"ListServices": {2, 10}, "CreateService": {5, 50},
	"RegisterInstance": {50, 100}, "DeregisterInstance": {50, 100}, "GetOperation": {100, 200},
	"ListInstances": {20, 40}, "DiscoverInstances": {100, 200},
}

type client struct {
	set          types.NamespacedName
	clusterSetID string
	transport    *http.Transport
	api          *servicediscovery.Client
	directory    *directory
}

// Dial returns a client of the Cloud Map that a spec names. It is built from the spec alone, so that no setting in the add-on's
// environment can send a set's credentials elsewhere.
func Dial(ctx context.Context, set types.NamespacedName, spec setv1.Registry, secret map[string][]byte) (registries.Client, error) {
	provider, err := signIn(ctx, spec, secret)
	if err != nil {
		return nil, err
	}
	c := &client{set: set, clusterSetID: spec.CloudMap.ClusterSetID, transport: http.DefaultTransport.(*http.Transport).Clone()}
	c.transport.MaxIdleConnsPerHost = 16
	options := servicediscovery.Options{
		Region: spec.CloudMap.Region, Credentials: provider, HTTPClient: registries.NewHTTPClient(c.transport, callTimeout),
		// The caller retries with a backoff of its own, and shows the failure meanwhile.
		Retryer: aws.NopRetryer{},
	}
	if endpoint, ok := plan.Endpoint(spec.CloudMap.Endpoint); ok {
		options.BaseEndpoint = &endpoint
	}
	options.APIOptions = append(options.APIOptions, pacing(options.BaseEndpoint != nil))
	c.api = servicediscovery.New(options)
	c.directory = &directory{api: c.api}
	return c, nil
}

func signIn(ctx context.Context, spec setv1.Registry, secret map[string][]byte) (aws.CredentialsProvider, error) {
	if spec.CloudMap.PodIdentity {
		config, err := awsconfig.LoadDefaultConfig(ctx, awsconfig.WithRegion(spec.CloudMap.Region))
		if err != nil {
			return nil, registries.Problemf(registries.CredentialsUnusable, "The add-on's AWS settings cannot be read: %v", err)
		}
		return aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
			found, err := config.Credentials.Retrieve(ctx)
			if err != nil {
				return found, registries.Problemf(registries.CredentialsUnusable, "The add-on's pod cannot sign in to AWS. It needs "+
					"AWS_ROLE_ARN and AWS_WEB_IDENTITY_TOKEN_FILE, and a role that trusts that token: %v", err)
			}
			return found, nil
		}), nil
	}
	id, key, session := registries.SecretText(secret, idKey), registries.SecretText(secret, secretKey), registries.SecretText(secret, sessionKey)
	if id == "" || key == "" || !registries.IsWord(id+key+session) {
		return nil, registries.Problemf(registries.CredentialsUnusable,
			"The Secret %s needs the keys %s and %s, each with one line of ASCII or UTF-8, not UTF-16", spec.SecretName, idKey, secretKey)
	}
	return credentials.NewStaticCredentialsProvider(id, key, session), nil
}

// pacing returns an option that holds each call back until its operation's pace allows it. With oneHost, it also keeps
// DiscoverInstances from putting "data-" before the host, which would make it another address than the one that was allowed.
func pacing(oneHost bool) func(*middleware.Stack) error {
	limiters := map[string]*rate.Limiter{}
	for operation, pace := range paces {
		limiters[operation] = rate.NewLimiter(pace.perSecond, pace.burst)
	}
	return func(stack *middleware.Stack) error {
		limiter := limiters[stack.ID()]
		return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("Pace", func(
			ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
		) (middleware.InitializeOutput, middleware.Metadata, error) {
			if err := limiter.Wait(ctx); err != nil {
				return middleware.InitializeOutput{}, middleware.Metadata{}, err
			}
			return next.HandleInitialize(smithyhttp.DisableEndpointHostPrefix(ctx, oneHost), in)
		}), middleware.Before)
	}
}

func (c *client) Close() { c.transport.CloseIdleConnections() }

func hasCode(err error, codes ...string) bool {
	answer, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.Contains(codes, answer.ErrorCode())
}

func isDenial(err error) bool { return hasCode(err, "AccessDeniedException", "AccessDenied") }

// mayPass reports whether a call that failed may succeed if it is just made again.
func mayPass(err error) bool {
	problem, ok := errors.AsType[*registries.Problem](explain(err))
	return !ok || problem.Reason == registries.Throttled || problem.Reason == registries.ConnectionFailed
}

// explain gives an error of AWS's a reason.
func explain(err error) error {
	answer, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return err
	}
	operation, status := "a call", 0
	if failed, ok := errors.AsType[*smithy.OperationError](err); ok {
		operation = failed.Operation()
	}
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		status = response.HTTPStatusCode()
	}
	code := answer.ErrorCode()
	switch {
	case hasCode(err, "RequestLimitExceeded", "ThrottlingException", "Throttling", "TooManyRequestsException"), status == http.StatusTooManyRequests:
		return registries.Problemf(registries.Throttled, "AWS throttles %s, which is tried again", operation)
	case hasCode(err, "DuplicateRequest", "ResourceInUse"):
		return registries.Problemf(registries.Throttled, "AWS is still busy with an earlier request, so %s is tried again", operation)
	case isOutOfDate(err):
		return registries.Problemf(registries.Throttled, "Another writer has just created or deleted a namespace or a service, so %s is tried again", operation)
	case hasCode(err, "ResourceLimitExceeded"):
		return registries.Problemf(registries.LimitExceeded,
			"AWS refuses %s with %.250q: export fewer endpoints, or have the account's Cloud Map quota raised", operation, answer.ErrorMessage())
	case isDenial(err):
		return registries.Problemf(registries.AccessDenied, "AWS denies %s: allow the action servicediscovery:%[1]s in the identity's policy", operation)
	case hasCode(err, "InvalidInput"):
		return registries.Problemf(registries.Rejected, "AWS refuses %s with %.250q", operation, answer.ErrorMessage())
	case status >= http.StatusInternalServerError:
		return registries.Problemf(registries.ConnectionFailed, "AWS answers %s with %d %.60q", operation, status, code)
	// From here on only the code is quoted, because the message about a wrong signature repeats the request with its session token.
	case hasCode(err, "UnrecognizedClientException", "InvalidSignatureException", "IncompleteSignatureException", "ExpiredTokenException"),
		status == http.StatusUnauthorized, status == http.StatusForbidden:
		return registries.Problemf(registries.AccessDenied, "AWS does not accept the credentials (%.60q): replace them", code)
	}
	return registries.Problemf(registries.Rejected, "AWS answers %s with %d %.60q", operation, status, code)
}
