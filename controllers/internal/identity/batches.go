package identity

import "sync"

// batches lets the edits that arrive while one write to an object is under way share the next. The zero value works.
type batches[K comparable, Edit any] struct {
	mu   sync.Mutex
	last map[K]*batch[Edit]
}

type batch[Edit any] struct {
	edits   []Edit
	started bool
	done    chan struct{}
	err     error
}

// do returns once edit has been written, by this caller's write or by another's.
func (b *batches[K, Edit]) do(key K, edit Edit, write func([]Edit) error) error {
	b.mu.Lock()
	previous := b.last[key]
	if previous != nil && !previous.started {
		previous.edits = append(previous.edits, edit)
		b.mu.Unlock()
		<-previous.done
		return previous.err
	}
	own := &batch[Edit]{edits: []Edit{edit}, done: make(chan struct{})}
	if b.last == nil {
		b.last = map[K]*batch[Edit]{}
	}
	b.last[key] = own
	b.mu.Unlock()

	if previous != nil {
		<-previous.done
	}
	b.mu.Lock()
	own.started = true
	b.mu.Unlock()
	defer func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		close(own.done)
		if b.last[key] == own {
			delete(b.last, key)
		}
	}()
	own.err = write(own.edits)
	return own.err
}
