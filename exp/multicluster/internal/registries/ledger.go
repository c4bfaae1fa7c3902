package registries

import (
	"maps"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// entries holds one Service's entries by id.
type entries map[string]Entry

func indexed(list []Entry) entries {
	byID := make(entries, len(list))
	for _, entry := range list {
		byID[entry.ID] = entry
	}
	return byID
}

// ledger is what a publisher knows of its registry. It only saves calls: before any write, the Service is read again.
type ledger struct {
	mu sync.Mutex
	// scanned is true after the first scan, and whole after the first that could read everything.
	scanned, whole bool
	// scanProblem is why the last scan failed.
	scanProblem *Problem
	// held has the entries that bear the set's name. The inner maps are replaced and never modified.
	held map[types.NamespacedName]entries
	// doubted has the Services for which the registry may hold something else.
	doubted sets.Set[types.NamespacedName]
	// results has the outcome of each Service's last reconcile, which is nil for success.
	results map[types.NamespacedName]*Problem
}

func newLedger() *ledger {
	return &ledger{
		held: map[types.NamespacedName]entries{}, doubted: sets.New[types.NamespacedName](), results: map[types.NamespacedName]*Problem{},
	}
}

// takeScan starts the ledger from the first scan. A later one may be older than a worker's write, so it only casts doubt. It returns
// the Services on which it does, and whether it was the first.
func (l *ledger) takeScan(scan map[types.NamespacedName][]Entry, whole bool) (differing []types.NamespacedName, first bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	first, l.scanned, l.whole = !l.scanned, true, l.whole || whole
	for service := range sets.KeySet(scan).Union(sets.KeySet(l.held)) {
		found := indexed(scan[service])
		if first {
			l.held[service] = found
		} else if !maps.EqualFunc(found, l.held[service], Entry.equal) {
			l.doubted.Insert(service)
			differing = append(differing, service)
		}
	}
	return differing, first
}

// setScanProblem records the outcome of a scan, and reports whether it is news.
func (l *ledger) setScanProblem(problem *Problem) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	old := l.scanProblem
	l.scanProblem = settled(old, problem)
	return l.scanProblem != old
}

func (l *ledger) isScanned() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.scanned
}

func (l *ledger) entries(service types.NamespacedName) (held entries, doubted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.held[service], l.doubted.Has(service)
}

// setEntries records what a Service's reconcile left behind. After a failure, a write may have taken effect or not.
func (l *ledger) setEntries(service types.NamespacedName, held entries, doubted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.held, service)
	if len(held) > 0 {
		l.held[service] = held
	}
	l.doubted.Delete(service)
	if doubted {
		l.doubted.Insert(service)
	}
}

// holdsAny reports whether an entry of the set's may be left.
func (l *ledger) holdsAny(ours func(Mark) bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, held := range l.held {
		for _, entry := range held {
			if ours(entry.Mark) {
				return true
			}
		}
	}
	return l.doubted.Len() > 0
}

// services returns every Service that the ledger knows something of.
func (l *ledger) services() sets.Set[types.NamespacedName] {
	l.mu.Lock()
	defer l.mu.Unlock()
	return sets.KeySet(l.held).Union(sets.KeySet(l.results)).Union(l.doubted)
}

func (l *ledger) writers() (writers sets.Set[string], whole bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	writers = sets.New[string]()
	for _, held := range l.held {
		for _, entry := range held {
			writers.Insert(entry.Mark.Writer)
		}
	}
	return writers, l.whole
}

// setResult records the outcome of a Service's reconcile, and reports whether it is news. A Service that is not exported is
// forgotten once it has succeeded.
func (l *ledger) setResult(service types.NamespacedName, problem *Problem, exported bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	old, known := l.results[service]
	if problem == nil && !exported {
		delete(l.results, service)
		return old != nil
	}
	l.results[service] = settled(old, problem)
	return !known || l.results[service] != old
}

func (l *ledger) result(service types.NamespacedName) (problem *Problem, known bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	problem, known = l.results[service]
	return problem, known
}

// problems returns why the last scan failed, and the problems of the Services that have one.
func (l *ledger) problems() (scan *Problem, byService map[types.NamespacedName]*Problem) {
	l.mu.Lock()
	defer l.mu.Unlock()
	byService = maps.Clone(l.results)
	maps.DeleteFunc(byService, func(_ types.NamespacedName, problem *Problem) bool { return problem == nil })
	return l.scanProblem, byService
}
