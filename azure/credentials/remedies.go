package credentials

import infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"

const (
	checkTenant     = "the tenant is not known in this cloud; correct the tenant ID, or use an identity of the cloud in the cluster's azureEnvironment"
	checkFederation = "no federated credential matches the manager's token; add one to the identity in Azure, with the management cluster's issuer, " +
		"the subject system:serviceaccount:capz-system:capz-manager and the audience api://AzureADTokenExchange"
	checkSecret = "check spec.tenantID, spec.clientID and the client secret in its Secret"
)

// remedyByCode explains Entra's common refusals. Entra's own text is not passed on: it holds trace IDs and times.
var remedyByCode = map[string]string{
	"AADSTS7000215": "the client secret is wrong; put its value, not its ID, under the Secret's key clientSecret",
	"AADSTS7000222": "the client secret has expired; create a new one and put it under the Secret's key clientSecret",
	"AADSTS700016":  "the tenant has no application with this client ID; correct the client ID or the tenant ID",
	"AADSTS7000112": "the application is disabled; enable it in Entra ID",
	"AADSTS7000229": "the application has no service principal in this tenant; create one",
	"AADSTS700027":  "the certificate is expired or not registered for the application; register it in Entra ID, or supply a current one",
	"AADSTS700024":  "the signed assertion is outside its time of validity; check the manager's clock and that its token file is being renewed",
	"AADSTS53003":   "a Conditional Access policy blocks the sign-in; have the policy admit this identity",
	"AADSTS500011":  "the tenant does not know the resource that the token is for; use an identity of the cluster's cloud or, for a custom cloud, correct --azure-resource-manager-audience",
	"AADSTS90002":   checkTenant,
	"AADSTS900023":  checkTenant,
	"AADSTS70021":   checkFederation,
	"AADSTS70025":   checkFederation,
	"AADSTS700211":  checkFederation,
	"AADSTS700212":  checkFederation,
	"AADSTS700213":  checkFederation,
}

// remedyByType holds the remedy for any other refusal.
var remedyByType = map[infrav1.IdentityType]string{
	infrav1.ServicePrincipal:               checkSecret,
	infrav1.ManualServicePrincipal:         checkSecret,
	infrav1.ServicePrincipalCertificate:    "check spec.tenantID, spec.clientID and that the certificate is registered for the application",
	infrav1.WorkloadIdentity:               "check spec.tenantID, spec.clientID and the identity's federated credential in Azure",
	infrav1.UserAssignedMSI:                "check spec.clientID and that this managed identity is assigned to the nodes that run the manager",
	infrav1.UserAssignedIdentityCredential: "check that the credentials file is current and belongs to the cluster's cloud",
}
