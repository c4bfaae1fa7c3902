package webhooks

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/fields"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
)

const (
	defaultNetworkCIDR = "10.0.0.0/8"
	defaultSubnetCIDR  = "10.240.0.0/16"
	overlayNetworkCIDR = "10.224.0.0/12"
	overlaySubnetCIDR  = "10.224.0.0/16"

	// generatedKeyComment ends a key that we made, which tells it from one that a user supplied.
	generatedKeyComment = " " + managedclusters.GeneratedKeyComment + "\n"
)

// defaultControlPlane sets a control plane's defaults. Those that derive from its name or its cluster label wait until
// it has them.
func defaultControlPlane(cp *infrav1.AzureManagedControlPlane) {
	spec := &cp.Spec
	defaultControlPlaneClass(&spec.AzureManagedControlPlaneClassSpec)
	defaultAutomatic(cp)
	spec.Version = withLeadingV(spec.Version)
	setDefault(&spec.DNSPrefix, cp.Name)
	setDefault(&spec.OIDCIssuerProfile, &infrav1.OIDCIssuerProfile{})
	setDefault(&spec.OIDCIssuerProfile.Enabled, new(false))

	if spec.ResourceGroupName == "" && clusterName(cp) != "" {
		// CAPZ stored this default even while the group was unknown.
		if spec.NodeResourceGroupName == fields.DefaultNodeGroup(spec.ResourceGroupName, cp.Name, spec.Location) {
			spec.NodeResourceGroupName = ""
		}
		spec.ResourceGroupName = clusterName(cp)
	}
	if spec.ResourceGroupName != "" && cp.Name != "" {
		setDefault(&spec.NodeResourceGroupName, fields.DefaultNodeGroup(spec.ResourceGroupName, cp.Name, spec.Location))
	}

	if !ptr.Deref(spec.AKSManagedNetwork, false) {
		defaultNetwork(cp)
	}
	if spec.FleetsMember != nil {
		setDefault(&spec.FleetsMember.Name, clusterName(cp))
	}
	for _, extension := range spec.Extensions {
		if plan := extension.Plan; plan != nil && cp.Name != "" {
			setDefault(&plan.Name, cp.Name+"-"+plan.Product)
		}
	}
}

func defaultNetwork(cp *infrav1.AzureManagedControlPlane) {
	spec, network := &cp.Spec, &cp.Spec.VirtualNetwork
	setDefault(&network.ResourceGroup, spec.ResourceGroupName)
	setDefault(&network.Name, cp.Name)
	setDefault(&network.Subnet.Name, cp.Name)
	if spec.NetworkPluginMode == infrav1.NetworkPluginModeOverlay {
		setDefault(&network.CIDRBlock, overlayNetworkCIDR)
		setDefault(&network.Subnet.CIDRBlock, overlaySubnetCIDR)
	}
	setDefault(&network.CIDRBlock, defaultNetworkCIDR)
	setDefault(&network.Subnet.CIDRBlock, defaultSubnetCIDR)
}

// defaultControlPlaneTemplate sets a template's defaults. It leaves the network unnamed, or every cluster of the class
// would share it.
func defaultControlPlaneTemplate(template *infrav1.AzureManagedControlPlaneTemplate) {
	spec := &template.Spec.Template.Spec
	defaultControlPlaneClass(&spec.AzureManagedControlPlaneClassSpec)
	spec.Version = withLeadingV(spec.Version)
	if ptr.Deref(spec.AKSManagedNetwork, false) {
		return
	}
	setDefault(&spec.VirtualNetwork.CIDRBlock, defaultNetworkCIDR)
	setDefault(&spec.VirtualNetwork.Subnet.CIDRBlock, defaultSubnetCIDR)
	setDefault(&spec.VirtualNetwork.Subnet.Name, template.Name)
}

// defaultControlPlaneClass sets the defaults that a control plane and its template share.
func defaultControlPlaneClass(spec *infrav1.AzureManagedControlPlaneClassSpec) {
	whole := infrav1.AzureManagedControlPlaneSpec{AzureManagedControlPlaneClassSpec: *spec}
	fields.ControlPlane.SetDefaults(&whole)
	*spec = whole.AzureManagedControlPlaneClassSpec

	setDefault(&spec.EnablePreviewFeatures, new(false))
	if spec.SKU.Tier == infrav1.SKUTierPaid {
		spec.SKU.Tier = infrav1.SKUTierStandard
	}
}

// inheritControlPlaneDefaults copies stored values that an update leaves out, but only those that a default could have
// produced. Dropping a value that the user chose is a change, and is checked as one.
func inheritControlPlaneDefaults(cp, old *infrav1.AzureManagedControlPlane) {
	spec, was := &cp.Spec, &old.Spec
	key, oldKey := spec.SSHPublicKey, was.SSHPublicKey
	if oldKey != nil && (key != nil && *key == "" || key == nil && isGeneratedKey(*oldKey)) {
		spec.SSHPublicKey = oldKey
	}

	// Both defaults derive from the label that Cluster API added, so the label must stay while they need it.
	needsLabel := spec.ResourceGroupName == "" || spec.FleetsMember != nil && spec.FleetsMember.Name == ""
	if needsLabel && clusterName(cp) == "" && clusterName(old) != "" {
		setLabel(cp, clusterv1.ClusterNameLabel, clusterName(old))
	}

	inheritNetworkChoice(cp, old)

	// These defaults might come out differently now: the group or the region may be spelled another way, and overlay
	// mode may have been turned on or off.
	network, oldNetwork := &spec.VirtualNetwork, &was.VirtualNetwork
	if was.ResourceGroupName != "" && fields.IsDefaultNodeGroup(was.NodeResourceGroupName, was.ResourceGroupName, old.Name, was.Location) {
		setDefault(&spec.NodeResourceGroupName, was.NodeResourceGroupName)
	}
	if strings.EqualFold(oldNetwork.ResourceGroup, was.ResourceGroupName) {
		setDefault(&network.ResourceGroup, oldNetwork.ResourceGroup)
	}
	if cidr := oldNetwork.CIDRBlock; cidr == defaultNetworkCIDR || cidr == overlayNetworkCIDR {
		setDefault(&network.CIDRBlock, cidr)
	}
	if cidr := oldNetwork.Subnet.CIDRBlock; cidr == defaultSubnetCIDR || cidr == overlaySubnetCIDR {
		setDefault(&network.Subnet.CIDRBlock, cidr)
	}

	// A template names the subnet after itself, and a class may move on to a template of another name.
	template := cp.Annotations[clusterv1.TemplateClonedFromNameAnnotation]
	if template != "" && network.Subnet.Name == template && oldNetwork.Subnet.Name != "" {
		network.Subnet.Name = oldNetwork.Subnet.Name
	}
}

func withLeadingV(version string) string {
	if version == "" || strings.HasPrefix(version, "v") {
		return version
	}
	return "v" + version
}

// generateSSHKey replaces an empty key with one that nobody can use.
func generateSSHKey(cp *infrav1.AzureManagedControlPlane) error {
	if key := cp.Spec.SSHPublicKey; key == nil || *key != "" {
		return nil
	}
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return fmt.Errorf("generating an SSH key: %w", err)
	}
	public, err := ssh.NewPublicKey(&private.PublicKey)
	if err != nil {
		return fmt.Errorf("encoding an SSH key: %w", err)
	}
	line := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(public))) + generatedKeyComment
	cp.Spec.SSHPublicKey = new(base64.StdEncoding.EncodeToString([]byte(line)))
	return nil
}

func isGeneratedKey(key string) bool {
	line, err := base64.StdEncoding.DecodeString(key)
	return err == nil && strings.HasSuffix(string(line), generatedKeyComment)
}
