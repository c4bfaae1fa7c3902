package azure

// Scope is a resource group that a spec would have the provider write to. An identity's allowedScopes must cover it.
type Scope struct {
	ResourceGroup string
	// Field is the field of the control plane that names the group, for the message of a refusal.
	Field string
}
