// Package migrations lists the changes that AKS makes to a running cluster's network and nodes: in which direction each
// goes, what it needs, and what it disturbs. Admission and the controller both use it. It has only pure functions.
package migrations

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/capaks/cluster-api-provider-aks/azure/drift"
	"github.com/capaks/cluster-api-provider-aks/azure/fields"
)

// Field is a setting that migrations change or depend on, named by its path in a control plane's spec.
type Field string

// These are the settings that migrations change.
const (
	plugin         Field = "networkPlugin"
	PluginMode     Field = "networkPluginMode"
	Policy         Field = "networkPolicy"
	Dataplane      Field = "networkDataplane"
	balancerSKU    Field = "loadBalancerSKU"
	OutboundType   Field = "outboundType"
	PrivateDNSZone Field = "apiServerAccessProfile.privateDNSZone"
	PublicFQDN     Field = "apiServerAccessProfile.enablePrivateClusterPublicFQDN"
	// Proxy is Off, On or, where settings are declared, a digest of them. Azure adds to the settings, so only the
	// comparison of bodies can tell whether it has them.
	Proxy Field = "httpProxyConfig"
	// SSHKey is the key's fingerprint.
	SSHKey Field = "sshPublicKey"
)

// These are the facts that migrations depend on. Each is On or Off.
const (
	privateCluster    Field = "apiServerAccessProfile.enablePrivateCluster"
	AKSManagedNetwork Field = "aksManagedNetwork"
	balancerAddresses Field = "balancerAddresses"
	balancerTuning    Field = "balancerTuning"
	autoProvisioning  Field = "autoProvisioning"
	imageCache        Field = "imageCache"
	podSubnets        Field = "podSubnets"
	windowsPools      Field = "windowsPools"
)

// These values are shared by several fields.
const (
	On   = "true"
	Off  = "false"
	None = "none"
)

// State holds the values of some fields.
type State map[Field]string

// group names fields whose migrations build on each other. They go one at a time, and a refusal holds all of them back.
type group int

const (
	podNetwork group = iota
	egress
	apiServer
	proxy
	nodeAccess
)

// setting describes a field that fields.ControlPlane marks as Migrated.
type setting struct {
	field Field
	group group
	// path is the dotted path of the field's property in a cluster's body.
	path string
	// values are those that the table covers, as the spec spells them. The first is the one that a cluster has
	// if the field does not apply to it. Any other value is newer than the table, and is left for Azure to judge.
	values []string
	// ifUnset is the default in the field's row of fields.ControlPlane, spelled as in values. Without one, it is the first value.
	ifUnset string
}

func newSetting(field Field, g group, values ...string) setting {
	row := fields.ControlPlane.BySpec(string(field))
	isDefault := func(value string) bool { return strings.EqualFold(value, fmt.Sprint(row.ValueIfUnset())) }
	ifUnset := values[max(0, slices.IndexFunc(values, isDefault))]
	return setting{field: field, group: g, path: row.ARM, values: values, ifUnset: ifUnset}
}

var settings = []setting{
	newSetting(plugin, podNetwork, "azure", "kubenet", None),
	newSetting(PluginMode, podNetwork, "", "overlay"),
	newSetting(Policy, podNetwork, None, "azure", "calico", "cilium"),
	newSetting(Dataplane, podNetwork, "azure", "cilium"),
	newSetting(balancerSKU, egress, "Standard", "Basic"),
	newSetting(OutboundType, egress, "loadBalancer", "managedNATGateway", "userAssignedNATGateway", "userDefinedRouting", None, "block"),
	newSetting(PrivateDNSZone, apiServer, "", "System", "None"),
	newSetting(PublicFQDN, apiServer, Off, On),
	newSetting(Proxy, proxy, Off),
	newSetting(SSHKey, nodeAccess, ""),
}

// companions maps properties to the field that they depend on. Each is sent only when that field can be, since Azure
// refuses it beside the field's old value.
var companions = map[string]Field{
	"properties.networkProfile.podCidr":             PluginMode,
	"properties.networkProfile.podCidrs":            PluginMode,
	"properties.networkProfile.loadBalancerProfile": OutboundType,
	"properties.networkProfile.natGatewayProfile":   OutboundType,
}

// ProxySettings are the members of Azure's httpProxyConfig that say which proxy to use, and how.
var ProxySettings = []string{"httpProxy", "httpsProxy", "noProxy", "trustedCa"}

func (f Field) setting() setting {
	return settings[slices.IndexFunc(settings, func(s setting) bool { return s.field == f })]
}

// Path is where a cluster's body has a field that migrations change.
func (f Field) Path() []string { return strings.Split(f.setting().path, ".") }

// pathOf is where a cluster's body has a field of the spec.
func pathOf(spec string) []string { return strings.Split(fields.ControlPlane.BySpec(spec).ARM, ".") }

func inProperties(dotted string) []string { return strings.Split("properties."+dotted, ".") }

// FieldOf returns the field whose migration a difference belongs to, if there is one.
func FieldOf(difference drift.Difference) (Field, bool) {
	within := func(path string) bool {
		return strings.HasPrefix(strings.ToLower(difference.Field()+"."), strings.ToLower(path+"."))
	}
	for _, s := range settings {
		if within(s.path) {
			return s.field, true
		}
	}
	for path, field := range companions {
		if within(path) {
			return field, true
		}
	}
	return "", false
}

// Declared returns the fields that a desired body sets, and no others.
func Declared(body drift.Document) State {
	state := State{}
	for _, s := range settings {
		if value := s.read(body); value != "" {
			state[s.field] = value
		}
	}
	if private := drift.Get(body, pathOf(string(privateCluster))...); private != nil {
		state[privateCluster] = onIf(private == true)
	}
	if mode := drift.Text(body, pathOf("nodeProvisioningProfile.mode")...); mode != "" {
		state[autoProvisioning] = onIf(strings.EqualFold(mode, "Auto"))
	}
	if source := drift.Text(body, pathOf("bootstrapProfile.artifactSource")...); source != "" {
		state[imageCache] = onIf(strings.EqualFold(source, "Cache"))
	}
	balancer, _ := drift.Get(body, inProperties("networkProfile.loadBalancerProfile")...).(drift.Document)
	hasAny := func(keys ...string) string {
		return onIf(slices.ContainsFunc(keys, func(key string) bool { return drift.Get(balancer, key) != nil }))
	}
	state[balancerAddresses] = hasAny("managedOutboundIPs", "outboundIPs", "outboundIPPrefixes")
	state[balancerTuning] = hasAny("allocatedOutboundPorts", "idleTimeoutInMinutes")
	return state
}

// Observed returns every field of a cluster as Azure shows it.
func Observed(body drift.Document) State {
	state := Declared(body)
	state[Proxy] = onIf(state[Proxy] != "" && state[Proxy] != Off)
	state[AKSManagedNetwork], state[podSubnets], state[windowsPools] = On, Off, Off
	for _, pool := range drift.Objects(body, "properties", "agentPoolProfiles") {
		if drift.Text(pool, "vnetSubnetID") != "" {
			state[AKSManagedNetwork] = Off
		}
		if drift.Text(pool, "podSubnetID") != "" {
			state[podSubnets] = On
		}
		if strings.EqualFold(drift.Text(pool, "osType"), "Windows") {
			state[windowsPools] = On
		}
	}
	return state.Completed()
}

// Completed returns the state with what Azure gives a new cluster in place of each field that it lacks.
func (s State) Completed() State {
	whole := State{}
	for _, each := range settings {
		whole[each.field] = s.usual(each.field)
	}
	whole[privateCluster] = Off
	for field, value := range s {
		if value != "" {
			whole[field] = value
		}
	}
	return whole
}

// usual returns the value that a field has in a cluster with this state unless something sets it.
func (s State) usual(field Field) string {
	setting := field.setting()
	switch {
	case field == Policy && s[Dataplane] == "cilium":
		return "cilium"
	case setting.group == apiServer && s[privateCluster] != On:
		return setting.values[0] // These settings apply only to a private cluster.
	}
	return setting.ifUnset
}

// IsUsual reports whether a field has the value that it would have if nothing had ever set it.
func (s State) IsUsual(field Field) bool { return strings.EqualFold(s[field], s.usual(field)) }

// read returns the setting's value in a body as the spec spells it, or "".
func (s setting) read(body drift.Document) string {
	switch value := drift.Get(body, strings.Split(s.path, ".")...).(type) {
	case nil:
		return ""
	case drift.Document:
		return proxyValue(value)
	case []any:
		// AKS takes one key at most.
		key, _ := append(slices.Clone(value), nil)[0].(drift.Document)
		return Fingerprint(drift.Text(key, "keyData"))
	default:
		text := fmt.Sprint(value)
		if i := slices.IndexFunc(s.values, func(known string) bool { return strings.EqualFold(known, text) }); i >= 0 {
			return s.values[i]
		}
		return text
	}
}

func proxyValue(config drift.Document) string {
	var values []any
	for _, key := range ProxySettings {
		values = append(values, drift.Get(config, key))
	}
	switch enabled := drift.Get(config, "enabled"); {
	case enabled == false:
		return Off
	case slices.ContainsFunc(values, func(value any) bool { return value != nil }):
		data, _ := json.Marshal(values) // They were decoded from JSON.
		return fmt.Sprintf("%x", sha256.Sum256(data))
	case enabled == true:
		return On
	}
	return ""
}

// Fingerprint identifies the key in a line of authorized_keys whatever its comment, as ssh-keygen -l does.
func Fingerprint(line string) string {
	if key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err == nil {
		return ssh.FingerprintSHA256(key)
	}
	words := strings.Fields(line)
	if len(words) == 0 {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(words[:min(2, len(words))], " "))))
}

func onIf(condition bool) string { return fmt.Sprint(condition) }
