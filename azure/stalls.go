package azure

import "errors"

// IsStalled reports whether err holds a StalledError.
func IsStalled(err error) bool {
	_, ok := errors.AsType[*StalledError](err)
	return ok
}

// IsStalledFor reports whether the first StalledError in err has the given reason.
func IsStalledFor(err error, reason string) bool {
	stalled, ok := errors.AsType[*StalledError](err)
	return ok && stalled.Reason == reason
}
