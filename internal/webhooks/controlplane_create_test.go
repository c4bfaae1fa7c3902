package webhooks_test

import (
	"testing"

	. "github.com/onsi/gomega"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

const automaticSKU = `sku: {name: Automatic}`

func TestWhatAKSRefusesForANewClusterIsRefusedOnlyForANewOne(t *testing.T) {
	const provisioning = `nodeProvisioningProfile: {mode: Auto}`
	rules := []rule{
		{`loadBalancerSKU: Basic`, ``, `no new Basic`},
		{`armProperties: {properties: {networkProfile: {loadBalancerSku: basic}}}`, ``, `no new Basic`},
		{`outboundType: managedNATGateway`, ``, `only with aksManagedNetwork`},
		{`outboundType: managedNATGateway, aksManagedNetwork: true`, ``, ``},
		{`networkDataplane: cilium`, ``, ``},
		{`networkPolicy: cilium, networkPlugin: kubenet`, ``, `must be azure with Cilium`},
		{provisioning, ``, ``},
		{provisioning + `, networkPlugin: kubenet`, ``, `must be azure with node auto-provisioning`},
		{provisioning + `, networkPolicy: calico`, ``, `cannot be calico`},
		{provisioning + `, powerState: Stopped`, ``, `cannot be Stopped`},
		{`outboundType: block, bootstrapProfile: {artifactSource: Direct}`, ``, `must be Cache`},
		{`outboundType: block, armAPIVersion: "2026-01-01"`, ``, `must be a preview version`},
		{automaticSKU + `, virtualNetwork: {name: v}`, ``, `must be UserAssigned`},
		{automaticSKU + `, networkPolicy: azure`, ``, `must be cilium or unset`},
		{automaticSKU + `, ` + entra + `, disableLocalAccounts: false`, ``, `disableLocalAccounts`},
		{`hostedSystemProfile: {enabled: true}`, ``, `only with sku.name Automatic`},
	}
	t.Run("new", func(t *testing.T) { checkRules(t, controlPlane, spec, rules) })
	for how, patch := range map[string]string{
		"adopted":  `{metadata: {annotations: {` + infrav1.AdoptAnnotation + `: "true"}}}`,
		"moved":    spec(`controlPlaneEndpoint: {host: demo.example, port: 443}`),
		"observed": spec(`managementPolicy: Observe`),
	} {
		t.Run(how, func(t *testing.T) { checkRules(t, controlPlane, spec, admitted(rules), patch) })
	}
}

func TestAStoredBasicClusterStaysEditable(t *testing.T) {
	u := newUser(t)
	cp := u.create(controlPlane, spec(`loadBalancerSKU: Basic`), `{metadata: {annotations: {`+infrav1.AdoptAnnotation+`: "true"}}}`)
	u.Expect(u.patch(cp, `{metadata: {annotations: null}}`)).To(Succeed())
	u.Expect(u.patch(cp, spec(`additionalTags: {a: b}`))).To(Succeed())
}

func TestANewControlPlaneIsCheckedAgainstTheRangesOfTheClusterThatNamesIt(t *testing.T) {
	const dual, overlay = `10.2.0.0/16, "fd00::/108"`, `networkPluginMode: overlay`
	for _, c := range []struct{ ranges, fields, refusal string }{
		{dual, overlay + `, dnsServiceIP: 10.2.0.53`, ``},
		{dual, `networkPlugin: kubenet`, ``},
		{dual, ``, `must be overlay for dual stack`},
		{dual, overlay + `, networkPolicy: calico`, `cilium or unset for dual stack`},
		{dual, automaticSKU, `no IPv6 range`},
		{`10.2.0.0/16, "fd00::/64"`, overlay, `/108`},
		{`"fd00::/108"`, overlay, `one IPv4 CIDR`},
		{`10.2.0.0/24`, `dnsServiceIP: 10.2.0.2`, ``},
		{`10.2.0.0/24`, `dnsServiceIP: 10.2.0.0`, `first two addresses`},
		{`10.2.0.0/24`, `dnsServiceIP: 10.2.0.1`, `first two addresses`},
		{`10.2.0.0/24`, `dnsServiceIP: 10.2.0.255`, `first two addresses`},
		{`10.2.0.0/24`, `dnsServiceIP: 10.2.1.10`, `inside the service range`},
		{`10.2.0.128/25`, ``, ``},
	} {
		t.Run(c.ranges+" "+c.fields, func(t *testing.T) {
			u := newUser(t)
			u.create(cluster, named("demo"), spec(`clusterNetwork: {services: {cidrBlocks: [`+c.ranges+`]}},
				controlPlaneRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: AzureManagedControlPlane, name: demo}`))
			if err := u.tryCreate(u.manifest(controlPlane, spec(c.fields))); c.refusal == "" {
				u.Expect(err).NotTo(HaveOccurred())
			} else {
				u.Expect(err).To(beRefusedWith(c.refusal))
			}
		})
	}
}

func TestTemplatesAdmitTheFieldsForAutomaticAndNetworkIsolation(t *testing.T) {
	rules := []rule{
		{automaticSKU + `, hostedSystemProfile: {enabled: true}, nodeProvisioningProfile: {mode: Auto, defaultNodePools: None}`, ``, ``},
		{`outboundType: block, aksManagedNetwork: true, bootstrapProfile: {artifactSource: Cache}`, ``, ``},
		{`azureEnvironment: AzureUSGovernmentCloud, ` + private(zones+"privatelink.usgovvirginia.cx.aks.containerservice.azure.us"), ``, ``},
		{`azureEnvironment: AzureChinaCloud, ` + private(zones+"a.privatelink.chinanorth3.cx.prod.service.azk8s.cn"), ``, ``},
		{private(zones + "privatelink.westeurope.example.com"), ``, `privateDNSZone`},
	}
	checkRules(t, controlPlane, spec, rules)
	checkRules(t, controlPlaneTemplate, templateSpec, rules)
}

func TestAutomaticsNetworkDefaultSurvivesAReplace(t *testing.T) {
	u := newUser(t)
	cp := u.create(controlPlane, spec(automaticSKU))
	u.Expect(cp.Object["spec"]).To(And(HaveKeyWithValue("aksManagedNetwork", true), Not(HaveKey("virtualNetwork"))))
	u.Expect(u.replace(u.manifest(controlPlane, spec(automaticSKU)))).To(Succeed())
}
