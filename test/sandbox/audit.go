package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"
)

const (
	auditPolicyFile = "audit-policy.yaml"
	auditLogFile    = "audit.log"
)

// The reviews with which the provider checks a scrape of its metrics are POSTs, but store nothing.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: None
    resources: [{group: coordination.k8s.io}, {group: authentication.k8s.io}, {group: authorization.k8s.io}]
  - level: Metadata
    users: ["system:serviceaccount:capz-system:capz-manager"]
    verbs: [create, update, patch, delete, deletecollection]
`

// Write is a request to change something in Kubernetes, whether or not it did.
type Write struct {
	Time   time.Time `json:"requestReceivedTimestamp"`
	Verb   string    `json:"verb"`
	URI    string    `json:"requestURI"`
	Object struct {
		Resource    string `json:"resource"`
		Subresource string `json:"subresource"`
	} `json:"objectRef"`
}

func (s *Sandbox) auditArgs() []string {
	if !s.options.AuditProvider {
		return nil
	}
	return []string{
		"--audit-policy-file=" + filepath.Join(s.host.Scratch, auditPolicyFile),
		"--audit-log-path=" + filepath.Join(s.host.Scratch, auditLogFile), "--audit-log-maxsize=100000",
	}
}

// ProviderWrites returns the provider's writes so far, leases aside, as the API server saw them.
func (s *Sandbox) ProviderWrites() ([]Write, error) {
	log, err := os.Open(filepath.Join(s.host.Scratch, auditLogFile))
	if err != nil {
		return nil, fmt.Errorf("reading the audit log, which needs Options.AuditProvider: %w", err)
	}
	defer log.Close()
	var writes []Write
	for decoder := json.NewDecoder(log); ; {
		var write Write
		switch err := decoder.Decode(&write); {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF): // The last line may be half written.
			return writes, nil
		case err != nil:
			return nil, err
		}
		writes = append(writes, write)
	}
}
