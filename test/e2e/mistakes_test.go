//go:build e2e

package e2e

import (
	"testing"

	. "github.com/onsi/gomega"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

func TestWrongSecretIsExplainedUntilItIsCorrected(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "secret")
	secret := c.sandbox.Azure.IdentitySecret(c.name)
	right := secret.Data["clientSecret"]
	secret.Data["clientSecret"] = []byte("not-the-secret")
	c.create(secret)
	manifests := c.manifests()
	manifests.useServicePrincipal()
	manifests.apply()

	c.awaitStall(infrav1.AuthenticationFailedReason, "AADSTS7000215")
	c.Expect(c.azureWrites()).To(BeEmpty())

	secret.Data["clientSecret"] = right
	c.Expect(c.sandbox.Client.Update(t.Context(), secret)).To(Succeed())
	c.awaitReady()
}

func TestMissingIdentityIsExplainedUntilItIsCreated(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "noidentity")
	manifests := c.manifests()
	identity := manifests.take(c.identity().Name)
	manifests.apply()

	c.awaitStall(infrav1.IdentityNotFoundReason, c.identity().Name)
	c.Expect(c.azureWrites()).To(BeEmpty())

	identity.apply()
	c.awaitReady()
}

func TestNamespaceThatTheIdentityExcludesIsExplainedUntilItIsAllowed(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "excluded")
	manifests := c.manifests()
	manifests.set(infrav1.AzureClusterIdentityKind, []any{"another"}, "spec", "allowedNamespaces", "list")
	manifests.apply()

	c.awaitStall(infrav1.NamespaceNotAllowedByIdentityReason, c.name, "allowedNamespaces")
	c.Expect(c.azureRequests()).To(BeEmpty())

	c.patch(c.identity(), `{"spec":{"allowedNamespaces":{"list":[%q]}}}`, c.name)
	c.awaitReady()
}

func TestLackOfSystemPoolIsExplainedUntilOneIsAdded(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "nosystem")
	manifests := c.manifests()
	systemPool := manifests.take(c.name + "-pool0")
	manifests.apply()

	c.awaitStall(infrav1.NoSystemPoolReason, "System", "mode")
	c.Expect(c.clusterWrites()).To(BeEmpty())

	systemPool.apply()
	c.awaitReady()
}

func TestRefusalByAzureIsQuotedUntilTheSpecIsCorrected(t *testing.T) {
	t.Parallel()
	c := newCluster(t, "refused")
	c.apply(c.generate("--kubernetes-version", "v1.19.0"))

	c.awaitStall(infrav1.RejectedByAzureReason, "K8sVersionNotSupported", "1.19.0")
	c.Expect(c.azureRequests()).To(ContainElement(HaveField("Status", 400)))

	c.apply(c.generate())
	c.awaitReady()
}
