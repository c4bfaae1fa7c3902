// Package packed keeps bytes that are held for hours and seldom read, of which a fleet has tens of megabytes, compressed.
package packed

import (
	"bytes"
	"compress/flate"
	"io"
	"sync"
)

// Bytes are compressed. The zero value holds none.
type Bytes struct {
	deflated []byte
	size     int
}

// A compressor takes a megabyte, so all callers share one. Each use takes microseconds.
var (
	mu        sync.Mutex
	writer, _ = flate.NewWriter(nil, flate.BestSpeed)
	readers   = sync.Pool{New: func() any { return flate.NewReader(nil) }}
)

// Pack does not keep data.
func Pack(data []byte) Bytes {
	if len(data) == 0 {
		return Bytes{}
	}
	var deflated bytes.Buffer
	mu.Lock()
	defer mu.Unlock()
	writer.Reset(&deflated)
	_, _ = writer.Write(data) // A Buffer takes all that it is given.
	_ = writer.Close()
	return Bytes{bytes.Clone(deflated.Bytes()), len(data)}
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
	_, _ = io.ReadFull(reader, data) // Only Pack can have written it.
	return data
}
