// Package packed compresses bytes that stay in memory for hours and are seldom read. A large fleet has tens of megabytes
// of them.
package packed

import (
	"bytes"
	"compress/flate"
	"io"
	"sync"
)

// Bytes holds compressed data. The zero value is empty.
type Bytes struct {
	deflated []byte
	size     int
}

// A compressor needs a megabyte of memory, so all callers share one under a lock. Each use takes only microseconds.
var (
	mu        sync.Mutex
	writer, _ = flate.NewWriter(nil, flate.BestSpeed)
	readers   = sync.Pool{New: func() any { return flate.NewReader(nil) }}
)

// Pack compresses data. The result shares no memory with it.
func Pack(data []byte) Bytes {
	if len(data) == 0 {
		return Bytes{}
	}
	var deflated bytes.Buffer
	mu.Lock()
	defer mu.Unlock()
	writer.Reset(&deflated)
	_, _ = writer.Write(data) // Writing to a bytes.Buffer cannot fail.
	_ = writer.Close()
	// The clone drops the buffer's spare capacity.
	return Bytes{deflated: bytes.Clone(deflated.Bytes()), size: len(data)}
}

// Unpack returns a copy of what was packed.
func (b Bytes) Unpack() []byte {
	if b.size == 0 {
		return nil
	}
	reader := readers.Get().(interface { // flate documents that its readers can be reset.
		io.Reader
		flate.Resetter
	})
	defer readers.Put(reader)
	data := make([]byte, b.size)
	_ = reader.Reset(bytes.NewReader(b.deflated), nil)
	_, _ = io.ReadFull(reader, data) // The stream is valid, because only Pack can have written it.
	return data
}
