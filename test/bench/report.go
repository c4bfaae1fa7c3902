package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
)

// target is a limit on a figure. With of, the limit is a multiple of that other figure.
type target struct {
	key, wording string
	limit        float64
	of           string
}

var targets = []target{
	{key: "idleCallsPerClusterHour", wording: "at most 3", limit: 3},
	{key: "idleCallsPerClusterHour", wording: "5 times under baselineCallsPerClusterHour", limit: 0.2, of: "baselineCallsPerClusterHour"},
	{key: "idleWrites", wording: "0"},
	{key: "driftP99Seconds", wording: "at most 75", limit: 75},
	{key: "networkDriftP99Seconds", wording: "at most 600", limit: 600},
	{key: "burstSeconds", wording: "at most 20", limit: 20},
	{key: "restartCallsPerCluster", wording: "at most 4", limit: 4},
	{key: "createKubernetesWritesPerCluster", wording: "at most 25", limit: 25},
	{key: "createCPUSecondsPerCluster", wording: "at most 0.2", limit: 0.2},
	{key: "editP99Seconds", wording: "at most 1", limit: 1},
	{key: "readyLagP99Seconds", wording: "at most 15", limit: 15},
	{key: "throttled", wording: "0"},
	{key: "peakRSSMiB", wording: "at most 150", limit: 150},
	{key: "rssAfterSoakMiB", wording: "flat: at most 10% over rssBeforeSoakMiB", limit: 1.1, of: "rssBeforeSoakMiB"},
}

// The verdicts on a target.
const met, missed, unmeasured = "met", "MISSED", "not measured"

func (t target) verdict(figures map[string]float64) string {
	value, measured := figures[t.key]
	unit, compared := figures[t.of]
	if t.of == "" {
		unit, compared = 1, true
	}
	switch {
	case !measured || !compared:
		return unmeasured
	case value > t.limit*unit:
		return missed
	}
	return met
}

// report collects what is measured, and prints it at once.
type report struct {
	started time.Time

	mu      sync.Mutex
	out     io.Writer
	figures map[string]float64
	// parts holds the figures that are broken down, such as by process or by phase.
	parts map[string]map[string]float64
	notes []string
}

func newReport(out io.Writer) *report {
	return &report{started: time.Now(), out: out, figures: map[string]float64{}, parts: map[string]map[string]float64{}}
}

func (r *report) say(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.print(format, args...)
}

func (r *report) print(format string, args ...any) {
	seconds := int(time.Since(r.started).Seconds())
	fmt.Fprintf(r.out, "%02d:%02d %s\n", seconds/60, seconds%60, fmt.Sprintf(format, args...))
}

// note says, once, something that a reader of the figures must know.
func (r *report) note(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if text := fmt.Sprintf(format, args...); !slices.Contains(r.notes, text) {
		r.notes = append(r.notes, text)
		r.print("%s", text)
	}
}

func (r *report) set(key string, value float64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if old, known := r.figures[key]; !known || old != round(value) {
		r.figures[key] = round(value)
		r.print("%s = %v", key, round(value))
	}
}

func (r *report) setLatencies(name string, samples []time.Duration) {
	r.set(name+"Samples", float64(len(samples)))
	r.set(name+"P50Seconds", percentile(samples, 50).Seconds())
	r.set(name+"P99Seconds", percentile(samples, 99).Seconds())
	r.set(name+"MaxSeconds", percentile(samples, 100).Seconds())
}

func (r *report) setPart(key, part string, value float64) {
	r.setParts(key, map[string]float64{part: value})
}

func (r *report) setParts(key string, parts map[string]float64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.parts[key] == nil {
		r.parts[key] = map[string]float64{}
	}
	for part, value := range parts {
		r.parts[key][part] = round(value)
	}
	r.print("%s: %s", key, formatParts(parts))
}

func round(value float64) float64 { return math.Round(value*1000) / 1000 }

func formatParts(parts map[string]float64) string {
	var texts []string
	for _, part := range slices.Sorted(maps.Keys(parts)) {
		texts = append(texts, fmt.Sprintf("%s %v", part, math.Round(parts[part]*100)/100))
	}
	return cmp.Or(strings.Join(texts, ", "), "none")
}

// write saves all that is known so far.
func (r *report) write(path string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	missedTargets := []string{}
	for _, t := range targets {
		if t.verdict(r.figures) == missed {
			missedTargets = append(missedTargets, t.key+": "+t.wording)
		}
	}
	document := map[string]any{"notes": r.notes, "missedTargets": missedTargets}
	for key, value := range r.figures {
		document[key] = value
	}
	for key, parts := range r.parts {
		document[key] = parts
	}
	data, err := json.MarshalIndent(document, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o600)
}

func (r *report) printTable() {
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprintln(r.out)
	table := tabwriter.NewWriter(r.out, 0, 0, 2, ' ', 0)
	others := maps.Clone(r.figures)
	fmt.Fprintf(table, "Key\tAt %v clusters\tTarget\tVerdict\n", r.figures["clusters"])
	for _, t := range targets {
		value := "-"
		if figure, measured := r.figures[t.key]; measured {
			value = fmt.Sprint(figure)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", t.key, value, t.wording, t.verdict(r.figures))
		delete(others, t.key)
	}
	fmt.Fprintln(table)
	for _, key := range slices.Sorted(maps.Keys(others)) {
		fmt.Fprintf(table, "%s\t%v\n", key, others[key])
	}
	for _, key := range slices.Sorted(maps.Keys(r.parts)) {
		fmt.Fprintf(table, "%s\t%s\n", key, formatParts(r.parts[key]))
	}
	_ = table.Flush() // Nothing can be said about a broken standard output.
	fmt.Fprintln(r.out)
	for _, note := range r.notes {
		fmt.Fprintln(r.out, "-", note)
	}
}
