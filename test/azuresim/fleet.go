package azuresim

import (
	"net/http"
	"time"
)

func checkIdle(r *resource) *refusal {
	if r != nil && r.busy() {
		return armError(http.StatusConflict, "OperationNotAllowed", "Another operation (%s) is in progress on %s.", r.state(), r.name)
	}
	return nil
}

// replaceFromRequest stores a PUT as the whole resource, creating it if r is nil.
func (s *Server) replaceFromRequest(c *call, r *resource) (_ *resource, verb Verb, state string) {
	verb, state = VerbUpdate, stateUpdating
	if r == nil {
		r, verb, state = s.add(c.target), VerbCreate, stateCreating
	}
	now := s.opts.Clock.Now().UTC().Format(time.RFC3339)
	body := withoutNulls(c.body)
	body["systemData"] = clone(obj(r.body, "systemData"))
	fill(body, object{"systemData.createdAt": now})
	set(body, "systemData.lastModifiedAt", now)
	r.replace(body)
	r.renewETag()
	return r, verb, state
}

func (s *Server) putFleet(c *call, r *resource) reply {
	if e := checkIdle(r); e != nil {
		return e.reply()
	}
	var hub object
	if r != nil {
		hub = obj(r.props(), "hubProfile")
	}
	r, verb, state := s.replaceFromRequest(c, r)
	if hub != nil {
		fill(ensure(r.props(), "hubProfile"), hub)
	}
	op := s.begin(c, r, verb, state, func(outcome string) {
		if hub := obj(r.props(), "hubProfile"); hub != nil && outcome == stateSucceeded {
			host := str(hub, "dnsPrefix") + "-" + derivedText(alphanumeric, 8, r.seed)
			fill(hub, object{
				"fqdn": host + ".hcp." + r.location() + ".azmk8s.io", "portalFqdn": host + ".portal.hcp." + r.location() + ".azmk8s.io",
				"kubernetesVersion": s.versions.standard,
			})
		}
	})
	set(r.body, "properties.status.lastOperationId", op.name)
	return op.written(c, verb == VerbCreate)
}

func (s *Server) putMember(c *call, r *resource) reply {
	id := str(c.body, "properties.clusterResourceId")
	cluster := s.find(id)
	switch e := checkIdle(r); {
	case e != nil:
		return e.reply()
	case r != nil && !is(r.props(), "clusterResourceId", id):
		return armError(http.StatusBadRequest, "PropertyChangeNotAllowed", "Changing property 'clusterResourceId' is not allowed.").reply()
	case cluster == nil || cluster.typ != TypeManagedCluster:
		return armError(http.StatusBadRequest, "InvalidClusterResourceId", "The managed cluster '%s' was not found.", id).reply()
	}
	r, verb, state := s.replaceFromRequest(c, r)
	if verb == VerbCreate {
		state = "Joining"
	}
	if c.isPreview() {
		labels := ensure(r.props(), "labels")
		labels["fleet.azure.com/location"], labels["fleet.azure.com/resource-group"] = cluster.location(), cluster.group
		labels["fleet.azure.com/subscription-id"] = cluster.subscription
	}
	op := s.begin(c, r, verb, state, func(string) {})
	if verb == VerbCreate {
		cluster.cluster.joining = op
	}
	set(r.body, "properties.status.lastOperationId", op.name)
	return op.written(c, verb == VerbCreate)
}

func (s *Server) deleteFleetResource(c *call, r *resource) reply {
	state := stateDeleting
	if r.typ == TypeFleetMember {
		state = "Leaving"
	}
	op := s.beginDelete(c, r, state)
	set(r.body, "properties.status.lastOperationId", op.name)
	answer := op.accepted(c)
	answer.resource = r
	return answer
}
