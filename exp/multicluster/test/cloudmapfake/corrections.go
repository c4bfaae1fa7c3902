package cloudmapfake

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	maxInstances = 1000
	// pageSize is the most that ListInstances returns, and what DiscoverInstances returns unless it is asked for more.
	pageSize = 100
	// reused ends the HttpName of a namespace whose name another has had.
	reused = "-5e1f0c9a"
)

var validID = regexp.MustCompile(`^[0-9a-zA-Z_/:.@-]{1,64}$`)

// Fill makes every service hold this many more instances of another writer, which only ListInstances and the limit see. Registering
// them in moto would take too long.
func (f *Fake) Fill(count int) {
	f.state.Lock()
	defer f.state.Unlock()
	f.filler = count
}

func (f *Fake) serve(r request, watched bool) answer {
	switch r.Operation {
	case "CreateHttpNamespace":
		return createNamespace(r)
	case "ListNamespaces":
		return listNamespaces(r)
	case "CreateService":
		return createService(r)
	case "ListServices":
		return listServices(r)
	case "ListInstances":
		return f.listInstances(r)
	case "DiscoverInstances":
		return discover(r)
	case "RegisterInstance", "DeregisterInstance":
		return f.startOperation(r, watched)
	case "GetOperation":
		return f.getOperation(r)
	}
	return r.forward()
}

// createNamespace refuses a second HTTP namespace of one name, as AWS does. Where another kind of namespace has the name, AWS adds
// a hash to the HttpName. moto knows the namespace by that longer name.
func createNamespace(r request) answer {
	name := r.in.text("Name")
	for _, other := range r.ask("ListNamespaces", object{}).body.list("Namespaces") {
		switch {
		case strings.TrimSuffix(other.text("Name"), reused) != name:
		case other.text("Type") == "HTTP":
			return refusal("NamespaceAlreadyExists", name)
		default:
			r.in["Name"] = name + reused
		}
	}
	return r.forward()
}

// listNamespaces gives every namespace an HttpName, as AWS does. moto has one only for HTTP namespaces.
func listNamespaces(r request) answer {
	a := r.forward()
	for _, namespace := range a.body.list("Namespaces") {
		namespace.child("Properties")["HttpProperties"] = object{"HttpName": namespace["Name"]}
		namespace["Name"] = strings.TrimSuffix(namespace.text("Name"), reused)
	}
	return a
}

// createService refuses a missing namespace, and a name that the namespace has already, as AWS does.
func createService(r request) answer {
	if a := r.ask("GetNamespace", object{"Id": r.in["NamespaceId"]}); a.failed() {
		return a
	}
	for _, other := range r.ask("ListServices", object{}).body.list("Services") {
		if other["NamespaceId"] == r.in["NamespaceId"] && other["Name"] == r.in["Name"] {
			return refusal("ServiceAlreadyExists", r.in.text("Name"))
		}
	}
	return r.forward()
}

// listServices applies the filter by namespace, which AWS does and moto ignores.
func listServices(r request) answer {
	a := r.forward()
	services := a.body.list("Services")
	for _, filter := range r.in.list("Filters") {
		services = slices.DeleteFunc(services, func(service object) bool { return !slices.Contains(filter["Values"].([]any), service["NamespaceId"]) })
	}
	a.body["Services"] = services
	return a
}

// listInstances answers in pages, as AWS does. moto returns everything at once.
func (f *Fake) listInstances(r request) answer {
	a := r.ask("ListInstances", object{"ServiceId": r.in["ServiceId"]})
	if a.failed() {
		return a
	}
	var all []object
	for i := range f.filler {
		all = append(all, object{"Id": fmt.Sprint("filler-", i), "Attributes": object{}})
	}
	all = append(all, a.body.list("Instances")...)
	start, _ := strconv.Atoi(r.in.text("NextToken")) // The first page has no token.
	end := min(start+pageSize, len(all))
	a.body["Instances"] = all[min(start, end):end]
	if end < len(all) {
		a.body["NextToken"] = strconv.Itoa(end)
	}
	return a
}

// discover answers as AWS does: in random order, with at most a page by default, and with unknown health where the service has no
// health check. moto calls such instances healthy.
func discover(r request) answer {
	if r.in["MaxResults"] == nil {
		r.in["MaxResults"] = pageSize
	}
	a := r.forward()
	instances := a.body.list("Instances")
	if len(instances) == 0 {
		return a
	}
	checked := slices.ContainsFunc(r.ask("ListServices", object{}).body.list("Services"), func(service object) bool {
		return service["Name"] == r.in["ServiceName"] && service["HealthCheckCustomConfig"] != nil
	})
	for _, instance := range instances {
		if !checked {
			instance["HealthStatus"] = "UNKNOWN"
		}
	}
	rand.Shuffle(len(instances), func(i, j int) { instances[i], instances[j] = instances[j], instances[i] })
	a.body["Instances"] = instances
	return a
}

// write applies a registration or a deregistration. AWS checks the id and the size of the service, and a second registration of an
// id replaces the first. moto checks nothing, and adds a duplicate.
func (f *Fake) write(r request) answer {
	if r.Operation == "DeregisterInstance" {
		return r.forward()
	}
	if !validID.MatchString(r.Instance) {
		return refusal("InvalidInput", "The instance id is not valid")
	}
	present := r.ask("ListInstances", object{"ServiceId": r.in["ServiceId"]}).body.list("Instances")
	if slices.ContainsFunc(present, func(instance object) bool { return instance["Id"] == r.Instance }) {
		if a := r.ask("DeregisterInstance", object{"ServiceId": r.in["ServiceId"], "InstanceId": r.Instance}); a.failed() {
			return a
		}
	} else if len(present)+f.filler >= maxInstances {
		return refusal("ResourceLimitExceeded", "The service has reached its quota of instances")
	}
	return r.forward()
}
