package webhooks_test

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	baseSKU     = `sku: {name: Base, tier: Standard}`
	ownIdentity = `identity: {type: UserAssigned, userAssignedIdentityResourceID: ` + providers + `Microsoft.ManagedIdentity/userAssignedIdentities/a}`
)

func TestTheNetworkThatAutomaticChoseOutlastsTheSKUAndTheIdentity(t *testing.T) {
	for what, manifests := range map[string][]string{
		"converted to Base":    {automaticSKU, baseSKU, baseSKU, ``},
		"given an identity":    {automaticSKU, automaticSKU + `, ` + ownIdentity},
		"without its identity": {automaticSKU + `, ` + ownIdentity, automaticSKU},
	} {
		for how, send := range map[string]func(*user, string) (map[string]any, error){
			"replace": func(u *user, fields string) (map[string]any, error) {
				obj := u.manifest(controlPlane, spec(fields))
				err := u.replace(obj)
				return obj.Object["spec"].(map[string]any), err
			},
			"apply": func(u *user, fields string) (map[string]any, error) {
				obj := u.manifest(controlPlane, spec(fields))
				err := u.apply(obj, client.ForceOwnership)
				return obj.Object["spec"].(map[string]any), err
			},
		} {
			t.Run(what+" by "+how, func(t *testing.T) {
				u := newUser(t)
				cp := u.manifest(controlPlane, spec(manifests[0]))
				u.Expect(u.apply(cp)).To(Succeed())
				first := cp.DeepCopy().Object["spec"].(map[string]any)
				u.Expect(u.patch(cp, hasEndpoint)).To(Succeed())
				for _, fields := range manifests[1:] {
					stored, err := send(u, fields)
					u.Expect(err).NotTo(HaveOccurred(), fields)
					u.Expect([]any{stored["aksManagedNetwork"], stored["virtualNetwork"]}).To(Equal([]any{first["aksManagedNetwork"], first["virtualNetwork"]}))
				}
			})
		}
	}
}

func TestABaseClusterCannotBecomeAutomaticButItsSpecCanFollowAzure(t *testing.T) {
	for _, automatic := range []string{automaticSKU, `armProperties: {sku: {name: automatic}}`, clusterPatch(automaticSKU)} {
		u := newUser(t)
		cp := u.create(controlPlane, hasEndpoint)
		show := func(name string) {
			u.Expect(u.client.Status().Patch(t.Context(), cp, client.RawPatch(types.MergePatchType, u.json(`status: {skuName: `+name+`}`)))).To(Succeed())
		}
		u.Expect(u.patch(cp, spec(automatic))).To(beRefusedWith("AKS cannot convert a Base cluster"))
		show("Base")
		u.Expect(u.patch(cp, spec(automatic))).To(beRefusedWith("AKS cannot convert a Base cluster"))
		show("Automatic")
		u.Expect(u.patch(cp, spec(automatic))).To(Succeed())

		u.Expect(u.patch(cp, spec(baseSKU+`, armProperties: null, asoManagedClusterPatches: null`))).To(Succeed())
		u.Expect(u.warnings).To(ContainElement(ContainSubstring("cannot convert the cluster back")))
		u.Expect(u.patch(cp, spec(automatic))).To(Succeed(), "a conversion that Azure has not made can be taken back")
	}
}

func TestATemplateIsWarnedOfAChangeOfSKU(t *testing.T) {
	u := newUser(t)
	template := u.create(controlPlaneTemplate)
	u.Expect(u.patch(template, templateSpec(automaticSKU))).To(Succeed())
	u.Expect(u.patch(template, templateSpec(baseSKU))).To(Succeed())
	u.Expect(u.warnings).To(ContainElements(ContainSubstring("a Base cluster of the class will not follow"), ContainSubstring("cannot convert it back")))
}

func TestOnlyASystemPoolOfAnAutomaticClusterMaySpellOutItsEphemeralDisk(t *testing.T) {
	for _, c := range []struct {
		sku, mode string
		outcome   OmegaMatcher
	}{
		{automaticSKU, "System", Succeed()},
		{automaticSKU, "User", beRefusedWith("osDiskType")},
		{baseSKU, "System", beRefusedWith("osDiskType")},
	} {
		u := newUser(t)
		u.withControlPlane(c.sku)
		u.Expect(u.patch(u.create(pool, inCluster, spec(`mode: `+c.mode)), spec(`osDiskType: Ephemeral`))).To(c.outcome)
	}
}
