package privateendpoints

import (
	"slices"
	"strconv"
	"strings"

	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

// nameElements names the IP configurations and connections that the spec leaves unnamed. One that exists in Azure keeps
// the name that it has there, even an empty one. Azure would treat it as new under another name, and a new connection
// needs a new approval.
func nameElements(endpoint string, body, existing drift.Document) {
	nameList(body, existing, "ipConfigurations", "ipconfig", address)
	nameList(body, existing, automaticConnections, endpoint+"-", target)
	nameList(body, existing, manualConnections, endpoint+"-", target)
}

// nameList names the elements of one list. Two elements are the same if identity returns the same for both. A new
// element gets the prefix and a number.
func nameList(body, existing drift.Document, list, prefix string, identity func(drift.Document) string) {
	wanted := elementsOf(body, list)
	taken := func(name string) bool {
		return name != "" && slices.ContainsFunc(wanted, func(other drift.Document) bool {
			return strings.EqualFold(drift.Text(other, "name"), name)
		})
	}
	known := elementsOf(existing, list)
	var added []int
	for i, element := range wanted {
		if drift.Text(element, "name") != "" {
			continue
		}
		j := slices.IndexFunc(known, func(other drift.Document) bool {
			return strings.EqualFold(identity(other), identity(element)) && !taken(drift.Text(other, "name"))
		})
		if j < 0 {
			added = append(added, i)
			continue
		}
		// An IP configuration's member stays too, since the spec has no field for it.
		for _, path := range [][]string{{"name"}, {"properties", "groupId"}, {"properties", "memberName"}} {
			if value := drift.Get(known[j], path...); value != nil {
				drift.Set(element, value, path...)
			}
		}
	}
	for _, i := range added {
		number := i
		for taken(prefix + strconv.Itoa(number)) {
			number++
		}
		wanted[i]["name"] = prefix + strconv.Itoa(number)
	}
}

func elementsOf(body drift.Document, list string) []drift.Document {
	values, _ := drift.Get(body, "properties", list).([]any)
	var elements []drift.Document
	for _, value := range values {
		if element, ok := value.(drift.Document); ok {
			elements = append(elements, element)
		}
	}
	return elements
}

func address(configuration drift.Document) string {
	return drift.Text(configuration, "properties", "privateIPAddress")
}

func target(connection drift.Document) string {
	return targetKey(drift.Text(connection, "properties", "privateLinkServiceId"), groupsOf(connection))
}

// targetKey returns a key that is equal for two connections to the same groups of the same resource.
func targetKey(resource string, groups []string) string {
	parts := strings.Fields(strings.ToLower(strings.Join(groups, " ")))
	slices.Sort(parts)
	return strings.ToLower(resource) + " " + strings.Join(parts, " ")
}

func groupsOf(connection drift.Document) []string {
	values, _ := drift.Get(connection, "properties", "groupIds").([]any)
	groups := make([]string, len(values))
	for i, value := range values {
		groups[i], _ = value.(string)
	}
	return groups
}
