package azuresim

import "net/http"

const typeHealth = "Microsoft.ResourceHealth/availabilityStatuses"

// health derives a resource's availability from its state. A status planted at the same id takes precedence.
func (s *Server) health(c *call) reply {
	if !same(c.name, "current") {
		return resourceNotFound(c.target).reply()
	}
	r := s.find(c.parent)
	props := object{"availabilityState": "Available", "summary": "There are no known problems affecting this resource."}
	switch {
	case r.stopped():
		props = object{"availabilityState": "Unavailable", "summary": "The resource is stopped.", "reasonType": "Customer Initiated"}
	case r.state() == stateFailed:
		props = object{"availabilityState": "Degraded", "summary": "The last operation on the resource failed.", "reasonType": "Unplanned"}
	case r.state() == stateCreating:
		props = object{"availabilityState": "Unknown", "summary": "The health of the resource is not known yet."}
	}
	return reply{status: http.StatusOK, body: object{"id": c.id, "name": "current", "type": typeHealth, "location": r.location(), "properties": props}}
}
