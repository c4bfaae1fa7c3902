package async

import (
	"crypto/sha256"

	"k8s.io/utils/lru"
)

// decodedBodies is enough for the few clusters that are being reconciled at one time. The decoded bodies of a whole
// fleet would use too much memory.
const decodedBodies = 64

// decoded caches the latest Results by the digest of their JSON. A control plane and each of its pools read the same
// cluster on every reconcile, and decoding it would be most of a reconcile's cost.
var decoded = lru.New(decodedBodies)

type decodedKey[T any] struct {
	body [sha256.Size]byte
	aks  bool
}

// decodeOnce is decode with a cache. It returns the same Resource and Document for the same body.
func decodeOnce[T any](spec Spec[T], body []byte) (Result[T], error) {
	key := decodedKey[T]{sha256.Sum256(body), spec.AKS}
	value, _ := decoded.Get(key)
	if result, ok := value.(Result[T]); ok {
		return result, nil
	}
	result, err := decode(spec, body)
	if err == nil {
		decoded.Add(key, result)
	}
	return result, err
}
