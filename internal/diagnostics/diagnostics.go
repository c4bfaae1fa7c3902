// Package diagnostics serves metrics and profiles under the flags that Cluster API's managers have.
//
// Cluster API has a package for this, but it links an API server's libraries, gRPC and CEL among them,
// which would be a third of the manager's binary and of the memory of a small fleet.
package diagnostics

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/pprof"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/logs"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// Flags configure the diagnostics endpoint, and the TLS settings that it shares with the webhooks.
type Flags struct {
	address    string
	insecure   bool
	minVersion string
	suites     []string
	curves     []int32
}

// Register adds the flags to a set.
func (f *Flags) Register(fs *pflag.FlagSet) {
	fs.StringVar(&f.address, "diagnostics-address", ":8443",
		"Where metrics, pprof and the log level are served, over TLS, to callers whom RBAC allows the path.")
	fs.BoolVar(&f.insecure, "insecure-diagnostics", false, "Serve only metrics there, over plain HTTP and to anyone.")
	fs.StringVar(&f.minVersion, "tls-min-version", "VersionTLS12",
		"The oldest TLS version served: "+strings.Join(cliflag.TLSPossibleVersions(), ", ")+".")
	fs.StringSliceVar(&f.suites, "tls-cipher-suites", nil,
		"The cipher suites served, by their IANA names. They are Go's by default.")
	fs.Int32SliceVar(&f.curves, "tls-curve-preferences", nil,
		"The key exchanges served, by their IANA numbers. They are Go's by default.")
}

// ServerOptions returns the options of the diagnostics endpoint. The webhook server should use their TLSOpts too.
func (f *Flags) ServerOptions() (metricsserver.Options, error) {
	version, versionErr := cliflag.TLSVersion(f.minVersion)
	suites, suitesErr := cliflag.TLSCipherSuites(f.suites)
	curves, curvesErr := cliflag.TLSCurvePreferences(f.curves)
	if err := errors.Join(versionErr, suitesErr, curvesErr); err != nil {
		return metricsserver.Options{}, fmt.Errorf("a --tls flag cannot be used, see --help: %w", err)
	}
	options := metricsserver.Options{BindAddress: f.address, TLSOpts: []func(*tls.Config){func(config *tls.Config) {
		config.MinVersion = version
		config.CipherSuites = suites
		config.CurvePreferences = curves
	}}}
	if f.insecure {
		return options, nil
	}
	options.SecureServing = true
	options.FilterProvider = onlyAuthorized
	options.ExtraHandlers = map[string]http.Handler{
		"/debug/flags/v":       http.HandlerFunc(setVerbosity),
		"/debug/pprof/":        http.HandlerFunc(pprof.Index),
		"/debug/pprof/cmdline": http.HandlerFunc(pprof.Cmdline),
		"/debug/pprof/profile": http.HandlerFunc(pprof.Profile),
		"/debug/pprof/symbol":  http.HandlerFunc(pprof.Symbol),
		"/debug/pprof/trace":   http.HandlerFunc(pprof.Trace),
	}
	return options, nil
}

// MaxVerbosity is the highest log level that is safe. Above it, client-go logs request and response bodies, including Secrets.
const MaxVerbosity = 7

// setVerbosity changes the log level to the number in the body of a PUT.
func setVerbosity(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(io.LimitReader(request.Body, 16))
	level, err := strconv.Atoi(strings.TrimSpace(string(body)))
	if request.Method != http.MethodPut || err != nil || level < 0 || level > MaxVerbosity {
		http.Error(w, fmt.Sprintf("PUT a level from 0 to %d. Higher ones would log Secrets.", MaxVerbosity), http.StatusBadRequest)
		return
	}
	answer, err := logs.GlogSetter(strconv.Itoa(level))
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	_, _ = fmt.Fprintln(w, answer)
}
