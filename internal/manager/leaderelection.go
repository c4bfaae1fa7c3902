package manager

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/spf13/pflag"
)

// capzLeaseName is the name of CAPZ's lease. Sharing it means that CAPZ and this provider can never be active at once.
const capzLeaseName = "controller-leader-election-capz"

func (s *settings) registerLeaderElection(fs *pflag.FlagSet) {
	fs.BoolVar(&s.leaderElect, "leader-elect", false, "Let only one of several managers be active.")
	fs.StringVar(&s.leaderNamespace, "leader-election-namespace", "", "The namespace of the lease. It is the manager's own by default.")
	fs.DurationVar(&s.leaseDuration, "leader-elect-lease-duration", 15*time.Second,
		"How long the others wait before taking over from a silent leader.")
	fs.DurationVar(&s.renewDeadline, "leader-elect-renew-deadline", 10*time.Second,
		"How long the leader tries to renew its lease before giving up.")
	fs.DurationVar(&s.leaderRetryPeriod, "leader-elect-retry-period", 2*time.Second, "The time between attempts on the lease.")
}

// leaseName returns CAPZ's lease name for a manager that serves every object. A shard, which is a manager limited by
// --namespace or --watch-filter, gets a lease of its own.
func (s *settings) leaseName() string {
	c := s.controllers
	if c.Namespace == "" && c.WatchFilter == "" {
		return capzLeaseName
	}
	digest := sha256.Sum256([]byte(c.Namespace + "/" + c.WatchFilter))
	return fmt.Sprintf("%s-%x", capzLeaseName, digest[:5])
}
