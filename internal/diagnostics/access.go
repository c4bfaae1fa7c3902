package diagnostics

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/go-logr/logr"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

const (
	// reviewTimeout bounds the two calls to the API server that check one request.
	reviewTimeout = 10 * time.Second
	// Anyone who can reach the port can cause reviews, so these have a rate limit of their own.
	reviewQPS   = 10
	reviewBurst = 50
)

// onlyAuthorized returns a filter that asks the API server who the caller is, and whether they may use the path.
func onlyAuthorized(config *rest.Config, httpClient *http.Client) (metricsserver.Filter, error) {
	config = rest.CopyConfig(config)
	config.QPS = reviewQPS
	config.Burst = reviewBurst
	reviews, err := client.New(config, client.Options{HTTPClient: httpClient})
	return func(log logr.Logger, next http.Handler) (http.Handler, error) {
		return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			status, err := review(reviews, request)
			if err != nil {
				log.Error(err, "Could not check a caller of the diagnostics endpoint")
			}
			if status != http.StatusOK {
				http.Error(w, http.StatusText(status), status)
				return
			}
			next.ServeHTTP(w, request)
		}), nil
	}, err
}

// review authenticates and authorizes a request. It returns 200 if the request may go on, and otherwise the status to refuse it
// with.
func review(reviews client.Writer, request *http.Request) (int, error) {
	ctx, cancel := context.WithTimeout(request.Context(), reviewTimeout)
	defer cancel()
	scheme, token, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") || token == "" {
		return http.StatusUnauthorized, nil
	}
	tokenReview := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
	if err := reviews.Create(ctx, tokenReview); err != nil {
		return http.StatusInternalServerError, err
	}
	if !tokenReview.Status.Authenticated {
		return http.StatusUnauthorized, nil
	}

	user := tokenReview.Status.User
	accessReview := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:                  user.Username,
		UID:                   user.UID,
		Groups:                user.Groups,
		Extra:                 map[string]authorizationv1.ExtraValue{},
		NonResourceAttributes: &authorizationv1.NonResourceAttributes{Verb: strings.ToLower(request.Method), Path: request.URL.Path},
	}}
	for key, values := range user.Extra {
		accessReview.Spec.Extra[key] = authorizationv1.ExtraValue(values)
	}
	if err := reviews.Create(ctx, accessReview); err != nil {
		return http.StatusInternalServerError, err
	}
	if !accessReview.Status.Allowed {
		return http.StatusForbidden, nil
	}
	return http.StatusOK, nil
}
