package azuresim

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
)

// reply is the answer to a call.
type reply struct {
	status int
	header http.Header
	body   object
	// resource, if set, is rendered as the body, and then passed to touchUp.
	resource *resource
	touchUp  func(body object)
	// later, if set, makes the real reply once the Server's lock is released.
	later func(context.Context) reply
}

func (r reply) with(header, value string) reply {
	if r.header == nil {
		r.header = http.Header{}
	}
	r.header.Set(header, value)
	return r
}

// refusal is an error as Azure words it.
type refusal struct {
	status                         int
	code, message, subcode, target string
	// flat is the shape that AKS itself uses. ARM and the other providers wrap theirs in "error".
	flat       bool
	retryAfter int
}

func armError(status int, code, format string, args ...any) *refusal {
	return &refusal{status: status, code: code, message: fmt.Sprintf(format, args...)}
}

func aksError(status int, code, format string, args ...any) *refusal {
	e := armError(status, code, format, args...)
	e.flat = true
	return e
}

func badRequest(code, format string, args ...any) *refusal {
	return aksError(http.StatusBadRequest, code, format, args...)
}

func invalidParameter(target, format string, args ...any) *refusal {
	e := badRequest("InvalidParameter", "The value of parameter %s is invalid: %s", target, fmt.Sprintf(format, args...))
	e.target = target
	return e
}

func (e *refusal) detail() object { return object{"code": e.code, "message": e.message} }

func (e *refusal) reply() reply {
	r := reply{status: e.status, body: object{"error": e.detail()}}
	if e.flat {
		r.body = object{"code": e.code, "message": e.message, "details": nil, "subcode": e.subcode}
		if e.target != "" {
			r.body["target"] = e.target
		}
	}
	if e.retryAfter > 0 {
		r = r.with("Retry-After", strconv.Itoa(e.retryAfter))
	}
	return r
}

// first returns the first of several checks' refusals.
func first(refusals ...*refusal) *refusal {
	for _, e := range refusals {
		if e != nil {
			return e
		}
	}
	return nil
}

func putStatus(created bool) int {
	if created {
		return http.StatusCreated
	}
	return http.StatusOK
}
