package azure

import (
	"fmt"
	"slices"
	"time"
)

// WaitingError says that nothing is wrong and the work goes on by itself.
type WaitingError struct {
	// Reason is the condition reason.
	Reason  string
	Message string
	// After is when to look again. Zero means at the usual polling interval.
	After time.Duration
}

func (e *WaitingError) Error() string { return e.Message }

// Waiting returns a WaitingError that is looked at again at the usual polling interval.
func Waiting(reason, format string, args ...any) error {
	return &WaitingError{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// StalledError says that a person must act. Its message names the cause and the remedy.
type StalledError struct {
	// Reason is the condition reason.
	Reason  string
	Message string
}

func (e *StalledError) Error() string { return e.Message }

// Stalled returns a StalledError that is tried again at the usual slow interval.
func Stalled(reason, format string, args ...any) error {
	return &StalledError{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// SplitErrors undoes errors.Join.
func SplitErrors(err error) []error {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return slices.DeleteFunc([]error{err}, func(err error) bool { return err == nil })
	}
	var leaves []error
	for _, part := range joined.Unwrap() {
		leaves = append(leaves, SplitErrors(part)...)
	}
	return leaves
}

// DelayedError says when the work that ended in Err is due again, in place of the usual time for its outcome.
type DelayedError struct {
	Err   error
	After time.Duration
}

func (e *DelayedError) Error() string { return e.Err.Error() }
func (e *DelayedError) Unwrap() error { return e.Err }
