package controllers

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

const (
	entraSpec     = `aadProfile: {managed: true, adminGroupObjectIDs: [admins]}`
	entraOnlySpec = entraSpec + `, disableLocalAccounts: true`
)

// kubeconfigIn returns the user and the server of the kubeconfig in a Secret.
func (w *world) kubeconfigIn(secret string) (*clientcmdapi.AuthInfo, *clientcmdapi.Cluster) {
	w.t.Helper()
	config, err := clientcmd.Load(get[corev1.Secret](w, secret).Data["value"])
	w.Expect(err).NotTo(HaveOccurred())
	current := config.Contexts[config.CurrentContext]
	return config.AuthInfos[current.AuthInfo], config.Clusters[current.Cluster]
}

// kubeconfigToken returns the token in the cluster's kubeconfig, which must be its only credential and one that its cluster takes.
func (w *world) kubeconfigToken() string {
	w.t.Helper()
	user, server := w.kubeconfigIn("demo-kubeconfig")
	w.Expect(user).To(And(HaveField("Exec", BeNil()), HaveField("ClientKeyData", BeEmpty())))
	w.Expect(w.azure.VerifyClusterToken(user.Token)).To(BeFalse(), "an Entra token")
	w.Expect(w.workloads.call(server, user.Token, http.MethodGet, "/api/v1/nodes")).To(Equal(http.StatusOK))
	return user.Token
}

func TestTheKubeconfigsFollowHowTheClusterSignsUsersIn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addSmallDemo()
	w.settle()
	admin := get[corev1.Secret](w, "demo-kubeconfig")
	w.Expect(admin.Type).To(Equal(clusterv1.ClusterSecretType))
	w.Expect(get[corev1.Secret](w, "demo-kubeconfig-user")).To(BeNil())

	w.changeSpec(entraSpec, putDemoCluster)
	w.Expect(get[corev1.Secret](w, "demo-kubeconfig")).To(Equal(admin), "it is written only when it changes")
	user, _ := w.kubeconfigIn("demo-kubeconfig-user")
	w.Expect(user).To(And(HaveField("Exec.Command", "kubelogin"), HaveField("Token", BeEmpty())))

	w.changeSpec(entraOnlySpec, putDemoCluster)
	w.kubeconfigToken()
	for _, secret := range []string{"demo-kubeconfig", "demo-kubeconfig-user", "demo-ca"} {
		w.Expect(get[corev1.Secret](w, secret).Labels).To(HaveKeyWithValue(clusterv1.ClusterNameLabel, name))
		w.Expect(metav1.IsControlledBy(get[corev1.Secret](w, secret), w.controlPlane())).To(BeTrue())
	}
	w.expectRest() // That takes less time than the token lasts, and includes a restart.
}

func TestATokenKubeconfigIsRenewedBeforeItExpiresAndNoSooner(t *testing.T) {
	t.Parallel()
	// The cluster grants less than is asked for.
	const lifetime = 4 * time.Minute
	w := newWorld(t, func(simulator *azuresim.Options, _ *Options) { simulator.TokenLifetime = lifetime })
	w.addSmallDemo(withSpec(w, entraOnlySpec))
	w.until(resync/2, func() bool { return w.controlPlane().Status.Ready })

	for _, outage := range []bool{false, false, true, true} {
		if outage {
			w.azure.AddFault(azuresim.Fault{Status: http.StatusServiceUnavailable, Code: "ServiceUnavailable", RetryAfter: 3000})
			w.manager.Connector = azure.NewConnector(w.options.Azure) // Nothing that was read is left.
		}
		issued, token := w.clock.Now(), w.kubeconfigToken()
		w.runFor(lifetime / 8)
		if !outage {
			w.restart() // It forgets where the cluster is, which only ARM may say.
		}
		w.until(lifetime, func() bool { return w.kubeconfigToken() != token })
		w.Expect(w.clock.Since(issued)).To(And(BeNumerically(">", lifetime/4), BeNumerically("<", lifetime*3/4)))
	}
}

func TestATokenKubeconfigIsObtainedAsWhicheverIdentityTheClusterHas(t *testing.T) {
	t.Parallel()
	const federatedClient, subject = "44444444-4444-4444-4444-444444444444", "system:serviceaccount:capz-system:capz-manager"
	w := newWorld(t)
	assertion, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"sub": subject, "aud": "api://AzureADTokenExchange"}).SignedString([]byte("unchecked"))
	w.Expect(err).NotTo(HaveOccurred())
	w.options.Credentials.FederatedTokenFile = filepath.Join(t.TempDir(), "token")
	w.Expect(os.WriteFile(w.options.Credentials.FederatedTokenFile, []byte(assertion), 0o600)).To(Succeed())
	w.restart()
	w.azure.AddPrincipal(azuresim.Principal{TenantID: tenantID, ClientID: federatedClient, FederatedSubject: subject})
	w.create(&infrav1.AzureClusterIdentity{ObjectMeta: w.meta("federated"), Spec: infrav1.AzureClusterIdentitySpec{
		Type: infrav1.WorkloadIdentity, TenantID: tenantID, ClientID: federatedClient, AllowedNamespaces: &infrav1.AllowedNamespaces{},
	}})
	holder := func() any {
		claims := jwt.MapClaims{}
		_, _, err := jwt.NewParser().ParseUnverified(w.workloads.calls[len(w.workloads.calls)-1].token, claims)
		w.Expect(err).NotTo(HaveOccurred())
		return claims["appid"]
	}

	w.addSmallDemo(withSpec(w, entraOnlySpec))
	w.settle()
	w.Expect(holder()).To(Equal(clientID))
	w.changeSpec(`identityRef: {name: federated}`)
	token := w.kubeconfigToken()
	w.until(time.Hour, func() bool { return w.kubeconfigToken() != token })
	w.Expect(holder()).To(Equal(federatedClient))
	w.Expect(w.azure.Requests()).NotTo(ContainElement(HaveField("URL", ContainSubstring("listClusterAdminCredential"))))
}

func TestRotatedClusterCertificatesArePickedUp(t *testing.T) {
	t.Parallel()
	for form, spec := range map[string]string{"admin": entraSpec, "token": entraOnlySpec} {
		t.Run(form, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.addSmallDemo(withSpec(w, spec))
			w.settle()
			old := get[corev1.Secret](w, "demo-ca").Data["tls.crt"]

			status, _ := w.azure.Do(http.MethodPost, w.clusterID()+"/rotateClusterCertificates", nil)
			w.Expect(status).To(Equal(http.StatusAccepted))
			w.resettle()

			ca := get[corev1.Secret](w, "demo-ca").Data["tls.crt"]
			w.Expect(ca).NotTo(Equal(old))
			for _, secret := range []string{"demo-kubeconfig", "demo-kubeconfig-user"} {
				_, server := w.kubeconfigIn(secret)
				w.Expect(server.CertificateAuthorityData).To(Equal(ca), secret)
			}
			if form == "token" {
				w.kubeconfigToken()
			}
		})
	}
}

func TestAnExistingKubeconfigSecretKeepsItsTypeAndGainsTheLabel(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	old := &corev1.Secret{ObjectMeta: w.meta("demo-kubeconfig"), Type: corev1.SecretTypeOpaque, Data: map[string][]byte{"value": []byte("stale")}}
	old.Labels = map[string]string{"backup": "nightly"}
	w.addSmallDemo()
	w.create(w.asCAPZOwnedIt(old))
	w.settle()
	repaired := And(
		HaveField("UID", old.UID), HaveField("Type", corev1.SecretTypeOpaque),
		HaveField("Labels", Equal(map[string]string{"backup": "nightly", clusterv1.ClusterNameLabel: name})),
		HaveField("Data", HaveKeyWithValue("value", ContainSubstring("client-key-data"))),
	)
	w.Expect(get[corev1.Secret](w, old.Name)).To(repaired)

	edit(w, old.Name, func(secret *corev1.Secret) { delete(secret.Labels, clusterv1.ClusterNameLabel) })
	w.settle()
	w.Expect(get[corev1.Secret](w, old.Name)).To(repaired)
}

func TestAPrivateClustersEndpointIsItsPrivateNameUnlessItHasAPublicOne(t *testing.T) {
	t.Parallel()
	for public, field := range map[string]string{"false": "properties.privateFQDN", "true": "properties.fqdn"} {
		t.Run("public FQDN "+public, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.addSmallDemo(withSpec(w, `apiServerAccessProfile: {enablePrivateCluster: true, privateDNSZone: System, enablePrivateClusterPublicFQDN: `+public+`}`))
			w.settle()

			endpoint := w.controlPlane().Spec.ControlPlaneEndpoint
			w.Expect(endpoint).To(And(HaveField("Host", w.inAzure(w.clusterID(), field)), HaveField("Port", BeEquivalentTo(443))))
			w.Expect(get[infrav1.AzureManagedCluster](w, name).Spec.ControlPlaneEndpoint).To(Equal(endpoint))
			w.Expect(w.controlPlane().Status.Initialized).To(BeTrue())
			w.expectRest()
		})
	}
}

func TestARotatedIdentitySecretTakesEffectWithoutARestart(t *testing.T) {
	t.Parallel()
	// Tokens this short are never reused, so the old secret stops working at once.
	w := newWorld(t, func(simulator *azuresim.Options, _ *Options) { simulator.TokenLifetime = 4 * time.Minute })
	w.addSmallDemo()
	w.settle()

	w.azure.AddPrincipal(azuresim.Principal{TenantID: tenantID, ClientID: clientID, Secret: "rotated"})
	w.runFor(resync + resync/5)
	w.Expect(w.controlPlane().Status.Conditions).To(haveCondition(infrav1.SyncedCondition, infrav1.AuthenticationFailedReason))

	edit(w, secretName, func(secret *corev1.Secret) { secret.Data["clientSecret"] = []byte("rotated") })
	w.runFor(0)
	w.Expect(w.settled()).To(BeTrue(), w.describe)
	w.changeSpec(`sku: {tier: Standard}`, putDemoCluster)
}
