package controllers

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"math/big"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/golang-jwt/jwt/v5"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"software.sslmate.com/src/go-pkcs12"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

// secretMarker is part of every secret that a test makes up.
const secretMarker = "h4rdToGuess"

// secrecyWorld collects all that the controllers show, and the secrets that pass between them and Azure.
type secrecyWorld struct {
	*world
	next    policy.Transporter
	secrets map[string]bool
	shown   map[string]bool
	// refuse, if set, picks calls to answer with a refusal that quotes all they carry.
	refuse func(*http.Request) bool
}

func newSecrecyWorld(t *testing.T) *secrecyWorld {
	w := &secrecyWorld{world: newWorld(t), secrets: map[string]bool{secretMarker: true, clientSecret: true}, shown: map[string]bool{}}
	w.logUpTo(7) // Above this, client-go prints the body of every request to the API server.
	w.next, w.options.Azure.Transport, w.options.Credentials.Transport = w.options.Azure.Transport, w, w
	w.restart()
	return w
}

// Do implements policy.Transporter.
func (w *secrecyWorld) Do(request *http.Request) (*http.Response, error) {
	var body []byte
	if request.Body != nil {
		body, _ = io.ReadAll(request.Body)
		request.Body = io.NopCloser(bytes.NewReader(body))
	}
	authorization := request.Header.Get("Authorization")
	for _, text := range strings.FieldsFunc(authorization+" "+string(body), func(r rune) bool { return strings.ContainsRune(" &=", r) }) {
		if strings.HasPrefix(text, "eyJ") {
			w.secrets[text[strings.LastIndex(text, ".")+1:]] = true // a token's signature
		}
	}
	if w.refuse == nil || !w.refuse(request) {
		return w.next.Do(request)
	}
	quote := "Quoted: " + authorization + " " + string(body)
	var answer any = map[string]any{"error": "invalid_client", "error_description": "AADSTS7000215: " + quote}
	if authorization != "" {
		answer = map[string]any{"code": "BadRequest", "message": "No", "details": []any{map[string]any{"code": "Detail", "message": quote}}}
	}
	text, err := json.Marshal(answer)
	return &http.Response{StatusCode: http.StatusBadRequest, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(text)), Request: request}, err
}

// watch runs until some condition has a text, and notes every status and annotation on the way.
func (w *secrecyWorld) watch(text string) {
	w.t.Helper()
	w.until(resync, func() bool { w.look(); return strings.Contains(fmt.Sprint(w.allConditions()), text) })
}

func (w *secrecyWorld) watchUntilSettled() {
	w.t.Helper()
	w.refuse = nil
	w.azure.ClearFaults()
	w.runFor(0)
	w.until(resync, func() bool { w.look(); return w.settled() })
}

func (w *secrecyWorld) look() {
	note := func(object client.Object, status any) {
		text, err := json.Marshal([]any{object.GetAnnotations(), object.GetLabels(), status})
		w.Expect(err).NotTo(HaveOccurred())
		w.shown[string(text)] = true
	}
	for _, object := range list[controlPlane](w.world) {
		note(object, object.Status)
	}
	for _, object := range list[managedPool](w.world) {
		note(object, object.Status)
	}
	for _, object := range list[infrav1.AzureManagedCluster](w.world) {
		note(object, object.Status)
	}
	for _, object := range list[infrav1.AzureClusterIdentity](w.world) {
		note(object, nil)
	}
}

// noteKubeconfigs adds the credentials in the kubeconfig Secrets to the secrets, and their annotations to what is shown.
func (w *secrecyWorld) noteKubeconfigs() {
	for _, call := range w.workloads.calls {
		w.secrets[call.token] = true
	}
	before := len(w.secrets)
	for _, secret := range list[corev1.Secret](w.world) {
		w.shown[fmt.Sprint(secret.Annotations)] = true
		config, err := clientcmd.Load(secret.Data["value"])
		w.Expect(err).NotTo(HaveOccurred())
		for _, user := range config.AuthInfos {
			for _, text := range []string{user.Token, base64.StdEncoding.EncodeToString(user.ClientKeyData)} {
				if text != "" {
					w.secrets[text] = true
				}
			}
		}
	}
	w.Expect(len(w.secrets)).To(BeNumerically(">", before), "credentials in the kubeconfigs")
}

func (w *secrecyWorld) expectNoSecretShown() {
	w.t.Helper()
	for _, line := range w.logs {
		w.shown[line] = true
	}
	for _, event := range w.events {
		w.shown[event.Note] = true
	}
	for text := range w.shown {
		for secret := range w.secrets {
			w.Expect(strings.Contains(text, secret)).To(BeFalse(), "%s is in %s", secret, text)
		}
	}
}

func TestSecretsThatAzureQuotesAreInNoLogEventStatusOrAnnotation(t *testing.T) {
	t.Parallel()
	w := newSecrecyWorld(t)
	var quote string
	declare := func(round string) func(*controlPlane) {
		password, proxy, addon, setting := `"<pw>\ `+secretMarker+round, "proxy-"+secretMarker+round, "addon-"+secretMarker+round, "two\n  lines "+secretMarker+round
		quote = fmt.Sprintf("Quoted: %s, %q, %s, %s, %s", password, password, proxy, addon, setting)
		secret := &corev1.Secret{ObjectMeta: w.meta("values-" + round), StringData: map[string]string{"password": password}}
		w.create(secret)
		return func(cp *controlPlane) {
			reference := "{name: " + secret.Name + ", key: password}"
			cp.Spec.ASOManagedClusterPatches = []string{
				"spec: {windowsProfile: {adminUsername: azureuser, adminPassword: " + reference + "}, httpProxyConfig: {httpProxy: 'http://me:" + proxy + "@proxy.example:3128'}}",
			}
			cp.Spec.AddonProfiles = []infrav1.AddonProfile{{Name: "azurepolicy", Enabled: true, Config: map[string]string{"key": addon}}}
			cp.Spec.Extensions = []infrav1.AKSExtension{{Name: "flux", ExtensionType: "microsoft.flux", ConfigurationSettings: map[string]string{"key": setting}}}
		}
	}
	refuseWrites := func(collection string) {
		w.refuse = func(r *http.Request) bool {
			return r.Method == http.MethodPut && strings.HasPrefix(shortPath(r.URL.Path), collection)
		}
	}
	fail := func(method, url, code string) {
		w.refuse = nil
		w.azure.AddFault(azuresim.Fault{Method: method, URLRegexp: url, Times: 1, FailOperation: true, Code: code, Message: quote})
	}

	// Once at creation, and once in an update that replaces every secret.
	for _, round := range []string{"a", "b"} {
		if round == "a" {
			w.addDemo(declare(round))
		} else {
			edit(w.world, name, declare(round))
		}
		refuseWrites("managedClusters")
		w.watch("managedClusters/demo with 400")
		fail(http.MethodPut, failingParts["cluster"].url, "ClusterFailed")
		w.watch("ClusterFailed: Quoted")
		w.watchUntilSettled()
	}
	w.noteKubeconfigs()

	edit(w.world, name, func(cp *controlPlane) { cp.Spec.Extensions[0].ReleaseTrain = "Preview" })
	refuseWrites("extensions")
	w.watch("extensions/flux with 400")
	fail(http.MethodPut, "/extensions/", "ExtensionFailed")
	w.watch("ExtensionFailed: Quoted")
	w.watchUntilSettled()

	w.azure.AddFault(azuresim.Fault{Method: http.MethodPost, Body: azuresim.BodyCutOff})
	w.delete(&corev1.Secret{ObjectMeta: w.meta(name + "-kubeconfig")})
	w.restart()
	w.watch("no usable kubeconfig")
	w.watchUntilSettled()

	// A pool's machines are set up with the cluster's proxy and password.
	fail(http.MethodPut, "/agentPools/", "PoolFailed")
	failingParts["pool"].declare(w.world, "new")
	w.watch("PoolFailed: Quoted")

	w.restart()
	w.azure.AddFault(azuresim.Fault{Method: http.MethodDelete, Times: 1, Status: http.StatusBadRequest, Code: "DeletionRefused", Message: quote})
	fail(http.MethodDelete, "", "DeletionBroke")
	w.delete(get[clusterv1.Cluster](w.world, name))
	w.watch("DeletionRefused: Quoted")
	w.watch("DeletionBroke: Quoted")

	w.expectNoSecretShown()
	w.Expect(w.logs).To(ContainElement(ContainSubstring("(redacted)")))
}

func TestWhatAnIdentitySignsInWithIsInNoLogEventStatusOrAnnotation(t *testing.T) {
	t.Parallel()
	tokenFile := filepath.Join(t.TempDir(), "token")
	w := newSecrecyWorld(t)
	w.options.Credentials.FederatedTokenFile = tokenFile
	w.restart()
	federated, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.RegisteredClaims{
		Subject: "manager", Audience: jwt.ClaimStrings{"api://AzureADTokenExchange"},
	}).SignedString([]byte("unchecked"))
	w.Expect(err).NotTo(HaveOccurred())
	w.Expect(os.WriteFile(tokenFile, []byte(federated), 0o600)).To(Succeed())
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	w.Expect(err).NotTo(HaveOccurred())
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	w.Expect(err).NotTo(HaveOccurred())
	certificate, err := x509.ParseCertificate(der)
	w.Expect(err).NotTo(HaveOccurred())
	bundle, err := pkcs12.Modern.Encode(key, certificate, nil, "right-"+secretMarker)
	w.Expect(err).NotTo(HaveOccurred())
	w.secrets[base64.StdEncoding.EncodeToString(bundle)[300:360]] = true
	w.azure.AddPrincipal(azuresim.Principal{TenantID: tenantID, ClientID: clientID, Secret: "client-" + secretMarker, Certificate: certificate, FederatedSubject: "manager"})

	use := func(kind infrav1.IdentityType, data map[string][]byte) {
		identity := &infrav1.AzureClusterIdentity{ObjectMeta: w.meta(""), Spec: get[infrav1.AzureClusterIdentity](w.world, identityName).Spec}
		identity.GenerateName, identity.Spec.Type = "identity-", kind
		w.create(identity)
		edit(w.world, name, func(cp *controlPlane) { cp.Spec.IdentityRef.Name = identity.Name })
		edit(w.world, secretName, func(secret *corev1.Secret) { secret.Data = data })
	}
	w.addDemo(func(cp *controlPlane) {
		cp.Spec.AADProfile = &infrav1.AADProfile{Managed: true, AdminGroupObjectIDs: []string{tenantID}}
		cp.Spec.DisableLocalAccounts = new(true)
	})
	use(infrav1.ServicePrincipalCertificate, map[string][]byte{"certificate": []byte("-----BEGIN PRIVATE KEY-----\n" + secretMarker)})
	w.watch("holds no certificate")
	use(infrav1.ServicePrincipalCertificate, map[string][]byte{"certificate": bundle, "password": []byte("wrong-" + secretMarker)})
	w.watch("is wrong or missing")
	for _, kind := range []infrav1.IdentityType{infrav1.ServicePrincipal, infrav1.ServicePrincipalCertificate, infrav1.WorkloadIdentity} {
		use(kind, map[string][]byte{"clientSecret": []byte("client-" + secretMarker), "certificate": bundle, "password": []byte("right-" + secretMarker)})
		w.refuse = func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/token") }
		w.watch("AADSTS7000215")
		w.refuse = func(r *http.Request) bool { return r.Header.Get("Authorization") != "" }
		w.watch("Quoted: Bearer")
		w.watchUntilSettled()
	}
	w.noteKubeconfigs()
	w.expectNoSecretShown()
}
