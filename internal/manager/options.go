package manager

import (
	"cmp"
	"fmt"
	"os"
	"time"

	"k8s.io/klog/v2"
)

const (
	machinePoolGate    = "MachinePool"
	resourceHealthGate = "AKSResourceHealth"

	// pollsPerListPeriod gives the default of --azure-list-period as a multiple of --reconciler-requeue.
	pollsPerListPeriod = 4
)

// complete validates the parsed flags, and fills in the controllers' options that no flag sets directly.
func (s *settings) complete() error {
	c := &s.controllers
	c.Watch.Period = cmp.Or(c.Watch.Period, pollsPerListPeriod*c.Azure.Poll)
	c.Watch.NoLists = !s.useLists
	c.ResourceHealth = s.gates[resourceHealthGate]
	c.DefaultSubscription = os.Getenv("AZURE_SUBSCRIPTION_ID")
	if err := s.validate(); err != nil {
		return err
	}
	for gate := range s.gates {
		if gate != machinePoolGate && gate != resourceHealthGate {
			klog.InfoS("This feature gate is deprecated and has no effect", "gate", gate)
		}
	}
	var err error
	c.Credentials.CustomCloud, err = s.cloud.Configuration()
	return err
}

func (s *settings) validate() error {
	c := &s.controllers
	// Written this way round, the test also refuses NaN.
	shareInRange := c.Azure.BudgetShare >= 0 && c.Azure.BudgetShare <= 1
	if !shareInRange {
		return fmt.Errorf("--azure-budget-share is %v: give a number from 0 to 1", c.Azure.BudgetShare)
	}
	if c.MaxConcurrentUpgrades < 0 {
		return fmt.Errorf("--max-concurrent-upgrades is %d: give a positive number, or 0 for no limit", c.MaxConcurrentUpgrades)
	}
	for name, period := range map[string]time.Duration{
		"azure-list-period":  c.Watch.Period,
		"sync-period":        c.Azure.Resync,
		"reconciler-requeue": c.Azure.Poll,
		"api-call-timeout":   c.Azure.CallTimeout,
	} {
		if period < time.Millisecond {
			return fmt.Errorf("--%s is %s: give a positive duration, such as 30s", name, period)
		}
	}
	return nil
}

// controllersEnabled reports whether the MachinePool feature gate is on, which it is by default.
func (s *settings) controllersEnabled() bool {
	enabled, given := s.gates[machinePoolGate]
	return enabled || !given
}
