// Package conformance builds the upstream Multi-Cluster Services suite as a test binary, at the version in go.mod.
package conformance

import (
	"testing"

	"sigs.k8s.io/mcs-api/conformance"
)

func TestConformance(t *testing.T) { conformance.TestConformance(t) }
