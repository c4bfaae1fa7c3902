package azuresim

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"strings"
	"time"
)

const syncRetryDelay = 250 * time.Millisecond

// feed keeps Workloads told of one cluster, from a goroutine of its own. The Server's lock guards its fields.
type feed struct {
	wake chan struct{}
	// done is closed once the workload is removed. synced is closed, and replaced, after each call to Sync.
	done, synced chan struct{}
	access       Access
	// generation is that of the certificates in access, or -1 while there are none.
	generation int
	err        error
}

// announce says that something about a cluster may have changed, or that it is gone.
func (s *Server) announce(cluster *resource) {
	if s.opts.Workloads == nil || s.lifetime.Err() != nil {
		return
	}
	if cluster.cluster.feed == nil {
		key := strings.ToLower(cluster.id)
		f, previous := &feed{wake: make(chan struct{}, 1), done: make(chan struct{}), synced: make(chan struct{}), generation: -1}, s.feeds[key]
		cluster.cluster.feed, s.feeds[key] = f, f
		s.workers.Go(func() {
			defer close(f.done)
			if previous != nil {
				<-previous.done // an earlier cluster of this id goes first
			}
			s.runFeed(cluster, f)
		})
	}
	select {
	case cluster.cluster.feed.wake <- struct{}{}:
	default:
	}
}

func (s *Server) runFeed(cluster *resource, f *feed) {
	var last Workload
	var retry <-chan time.Time
	for {
		select {
		case <-s.lifetime.Done():
			return
		case <-f.wake:
		case <-retry:
		}
		var err error
		switch w, exists := s.workload(cluster); {
		case !exists:
			if err = s.opts.Workloads.Remove(s.lifetime, w.ID); err == nil {
				return
			}
		case !reflect.DeepEqual(w, last):
			last = w
			if err = s.sync(f, w); err != nil {
				last = Workload{}
			}
		}
		if retry = nil; err != nil {
			retry = time.After(syncRetryDelay)
		}
	}
}

func (s *Server) sync(f *feed, w Workload) error {
	access, err := s.opts.Workloads.Sync(s.lifetime, w)
	defer s.lock()()
	if f.err = err; err == nil {
		f.access, f.generation = access, w.CertificateGeneration
	}
	close(f.synced)
	f.synced = make(chan struct{})
	return err
}

func (s *Server) workload(cluster *resource) (w Workload, exists bool) {
	defer s.lock()()
	w = Workload{
		ID: cluster.id, Name: cluster.name, CertificateGeneration: cluster.cluster.certificateGeneration,
		Version: cmp.Or(cluster.cluster.version, currentVersion(cluster.props(), clusterVersion)),
	}
	for _, pool := range cluster.childrenOf(TypeAgentPool) {
		w.Nodes = append(w.Nodes, nodes(pool)...)
	}
	return w, s.find(cluster.id) == cluster
}

// access returns the way into a cluster, waiting if Workloads has yet to supply the current certificates.
func (s *Server) access(ctx context.Context, cluster *resource) (Access, error) {
	if s.opts.Workloads == nil {
		defer s.lock()()
		if cluster.cluster.deadEnd == nil {
			access, err := deadEndAccess(s.url)
			if err != nil {
				return access, err
			}
			cluster.cluster.deadEnd = &access
		}
		return *cluster.cluster.deadEnd, nil
	}
	for {
		unlock := s.lock()
		if err := s.lifetime.Err(); err != nil {
			unlock()
			return Access{}, err
		}
		f, wanted := *cluster.cluster.feed, cluster.cluster.certificateGeneration
		unlock()
		switch {
		case f.generation == wanted:
			return f.access, nil
		case f.err != nil:
			return Access{}, f.err
		}
		select {
		case <-f.synced:
		case <-f.done:
			return Access{}, errors.New("the cluster is gone")
		case <-ctx.Done():
			return Access{}, ctx.Err()
		}
	}
}
