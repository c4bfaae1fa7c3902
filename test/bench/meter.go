package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/prometheus/procfs"

	"github.com/capaks/cluster-api-provider-aks/test/sandbox"
)

const (
	mebibyte = 1 << 20
	// managerName stands for the provider's manager, and ownName for this process.
	managerName, ownName = "manager", "simulator+bench"
)

// reading is the state of the sandbox's processes at one moment.
type reading struct {
	at time.Time
	// cpu holds the seconds that each program has used so far, over all its runs.
	cpu map[string]float64
	// The manager's memory in MiB: what is resident, the part of that which no file backs, and the most that was
	// resident since the reading before.
	rss, anonymous, peak float64
}

// meter reads /proc once a second.
type meter struct {
	sandbox *sandbox.Sandbox
	binary  string

	mu        sync.Mutex
	processes map[int]usage
	readings  []reading
	planned   int
}

type usage struct {
	name           string
	cpu, highWater float64
}

func startMeter(ctx context.Context, s *sandbox.Sandbox, binary string) (*meter, error) {
	if _, err := procfs.Self(); err != nil {
		return nil, fmt.Errorf("the benchmark needs Linux's /proc: %w", err)
	}
	m := &meter{sandbox: s, binary: binary, processes: map[int]usage{}}
	go func() {
		for sleep(ctx, time.Second) == nil {
			m.read()
		}
	}()
	return m, nil
}

func (m *meter) read() reading {
	m.mu.Lock()
	defer m.mu.Unlock()
	r := reading{at: time.Now(), cpu: map[string]float64{}}
	running := m.sandbox.Processes()
	running[os.Getpid()] = ownName
	for pid, name := range running {
		if name == m.binary {
			name = managerName
		}
		_ = m.readProcess(pid, name, &r) // One that has just ended keeps its last figures.
	}
	for _, u := range m.processes {
		r.cpu[u.name] += u.cpu
	}
	m.readings = append(m.readings, r)
	return r
}

func (m *meter) readProcess(pid int, name string, r *reading) error {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return err
	}
	stat, err := process.Stat()
	if err != nil {
		return err
	}
	u := usage{name: name, cpu: stat.CPUTime()}
	if name == managerName {
		status, err := process.NewStatus()
		if err != nil {
			return err
		}
		r.rss, r.anonymous = float64(status.VmRSS)/mebibyte, float64(status.RssAnon)/mebibyte
		// The kernel's high-water mark catches a peak between two readings.
		if r.peak, u.highWater = r.rss, float64(status.VmHWM)/mebibyte; u.highWater > m.processes[pid].highWater {
			r.peak = u.highWater
		}
	}
	m.processes[pid] = u
	return nil
}

// expectRestart takes the last reading of a manager that is about to end.
func (m *meter) expectRestart() {
	m.read()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.planned++
}

// unplannedRestarts counts the times that a manager ended by itself, as when it is too starved to renew its lease.
func (m *meter) unplannedRestarts() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	programs := map[string]bool{}
	for _, u := range m.processes {
		programs[u.name] = true
	}
	return max(0, len(m.processes)-len(programs)-m.planned)
}

func (m *meter) peakSince(start time.Time) (peak float64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range m.readings {
		if r.at.After(start) {
			peak = max(peak, r.peak)
		}
	}
	return peak
}

// busiest returns the CPU shares in the window during which all processes together used most.
func (m *meter) busiest(window time.Duration) map[string]float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	busiest := cpuShares(m.readings[0], m.readings[len(m.readings)-1])
	for i, from := range m.readings {
		length := slices.IndexFunc(m.readings[i:], func(r reading) bool { return r.at.Sub(from.at) >= window })
		if length < 0 {
			break
		}
		if shares := cpuShares(from, m.readings[i+length]); shares["all"] > busiest["all"] {
			busiest = shares
		}
	}
	return busiest
}

// cpuShares returns the percentage of the whole machine that each program, and all together, used between two readings.
func cpuShares(from, to reading) map[string]float64 {
	shares := map[string]float64{}
	for name, seconds := range to.cpu {
		shares[name] = 100 * (seconds - from.cpu[name]) / to.at.Sub(from.at).Seconds() / float64(runtime.NumCPU())
		shares["all"] += shares[name]
	}
	return shares
}

// metrics is one scrape of the manager.
type metrics map[string]*dto.MetricFamily

func (b *bench) scrape(ctx context.Context) (metrics, error) {
	if err := b.sandbox.Provider.AwaitReady(ctx); err != nil {
		return nil, err
	}
	replicas := b.sandbox.Provider.Replicas()
	if len(replicas) == 0 {
		return nil, errors.New("the manager has ended")
	}
	text, err := replicas[0].Metrics(ctx)
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	return parser.TextToMetricFamilies(strings.NewReader(text))
}

// byLabel sums a counter or gauge for each value of a label.
func (m metrics) byLabel(name, label string) map[string]float64 {
	sums := map[string]float64{}
	for _, series := range m[name].GetMetric() {
		value := ""
		for _, pair := range series.GetLabel() {
			if pair.GetName() == label {
				value = pair.GetValue()
			}
		}
		sums[value] += series.GetCounter().GetValue() + series.GetGauge().GetValue()
	}
	return sums
}

func (m metrics) sum(name string) float64 { return m.byLabel(name, "")[""] }
