package cloudmapfake

import "crypto/rand"

// operation is a write that has been held. AWS takes seconds over each, and may fail it after accepting it. In moto it has succeeded
// at the first look.
type operation struct {
	request request
	// status is PENDING, SUCCESS or FAIL.
	status string
}

// Hold leaves each registration and deregistration pending, and without effect, until Succeed or Fail.
func (f *Fake) Hold() {
	f.state.Lock()
	defer f.state.Unlock()
	f.holding = true
}

// Pending returns the ids of the instances that have a pending operation.
func (f *Fake) Pending() (instances []string) {
	f.state.Lock()
	defer f.state.Unlock()
	for _, o := range f.operations {
		if o.status == "PENDING" {
			instances = append(instances, o.request.Instance)
		}
	}
	return instances
}

// Succeed applies the pending operations, and holds no later ones.
func (f *Fake) Succeed() {
	f.state.Lock()
	defer f.state.Unlock()
	f.holding = false
	for _, o := range f.operations {
		if o.status == "PENDING" {
			o.status = "SUCCESS"
			if f.write(o.request).failed() {
				o.status = "FAIL"
			}
		}
	}
}

// Fail ends the pending operations without effect. Later ones are still held.
func (f *Fake) Fail() {
	f.state.Lock()
	defer f.state.Unlock()
	for _, o := range f.operations {
		if o.status == "PENDING" {
			o.status = "FAIL"
		}
	}
}

// startOperation refuses a write to an instance whose last operation has not ended, as AWS does.
func (f *Fake) startOperation(r request, watched bool) answer {
	for _, o := range f.operations {
		if o.status == "PENDING" && o.request.Instance == r.Instance && o.request.in["ServiceId"] == r.in["ServiceId"] {
			return refusal("DuplicateRequest", "Another operation on this instance is in progress")
		}
	}
	if !f.holding || !watched {
		return f.write(r)
	}
	id := rand.Text()
	f.operations[id] = &operation{request: r, status: "PENDING"}
	return success(object{"OperationId": id})
}

func (f *Fake) getOperation(r request) answer {
	o := f.operations[r.in.text("OperationId")]
	if o == nil {
		return r.forward()
	}
	described := object{"Id": r.in["OperationId"], "Status": o.status}
	if o.status == "FAIL" {
		described["ErrorCode"], described["ErrorMessage"] = "INTERNAL_FAILURE", "The operation could not be completed"
	}
	return success(object{"Operation": described})
}
