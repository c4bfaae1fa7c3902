//go:build e2e

package hub

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/cloudmapfake"
)

// cloudMapSignedBy matches calls, of which there must be some, that all have an access key's id and a session token.
func cloudMapSignedBy(id string, token any) OmegaMatcher {
	return HaveEach(HaveField("Header", And(
		HaveKeyWithValue("Authorization", ConsistOf(ContainSubstring("Credential="+id))),
		WithTransform(func(h http.Header) []string { return h.Values("X-Amz-Security-Token") }, ConsistOf(token)),
	)))
}

func TestCloudMapCredentialsComeFromTheSecretAndGoNowhereElse(t *testing.T) {
	r, a, _ := cloudMapNewRig(t)
	r.registry.SecretName = "keys"
	r.setRegistries(r.registry)
	a.export("web", "10.1.0.1")
	r.start()
	r.awaitRegistries("aws Refused CredentialsUnusable The Secret keys does not exist")
	r.hub.create(r.credentials("keys", map[string]string{"AWS_ACCESS_KEY_ID": "FIRSTID\n"}))
	r.awaitRegistries("aws Refused CredentialsUnusable The Secret keys needs the keys")
	r.Expect(r.fake.Calls()).To(BeEmpty())
	rotate := func(id string) {
		r.hub.update(r.credentials("keys", map[string]string{
			"AWS_ACCESS_KEY_ID": id + "\n", "AWS_SECRET_ACCESS_KEY": "hidden-key\r\n", "AWS_SESSION_TOKEN": "hidden-" + id + "\n",
		}))
	}

	t.Log("Trailing newlines do no harm")
	rotate("FIRSTID")
	r.awaitInstances("web", cloudMapA1)
	r.Expect(r.fake.Calls()).To(cloudMapSignedBy("FIRSTID/", "hidden-FIRSTID"))

	t.Log("AWS's answer to a wrong signature repeats the session token, which must not reach the status")
	r.fake.Disturb(cloudmapfake.Refusal("InvalidSignatureException", "The canonical string should have been x-amz-security-token:hidden-WRONGID"))
	rotate("WRONGID")
	r.awaitRegistries("aws Degraded AccessDenied AWS does not accept the credentials")
	r.Expect(fmt.Sprint(get(r, r.hub, r.set()), get(r, a, r.serviceExport("web")))).NotTo(ContainSubstring("hidden"))

	t.Log("A redirect is not followed")
	elsewhere := cloudmapfake.Start(r.moto)
	defer elsewhere.Close()
	r.fake.Disturb(func(w http.ResponseWriter, request *http.Request, _ cloudmapfake.Call) bool {
		http.Redirect(w, request, elsewhere.URL, http.StatusTemporaryRedirect)
		return true
	})
	r.Eventually(r.registryStates).Should(ConsistOf(ContainSubstring("307")))
	r.Expect(elsewhere.Calls()).To(BeEmpty())

	t.Log("New credentials are used without a restart, and register nothing again")
	rotate("SECONDID")
	r.Eventually(r.fake.Calls).Should(ContainElement(HaveField("Header", ContainElement(ConsistOf("hidden-SECONDID")))))
	r.fake.Forget()
	r.fake.Disturb(nil)
	r.awaitRegistries("aws Ready")
	a.export("api", "10.1.0.2")
	r.awaitInstances("api", cloudMapA2)
	r.Expect(r.fake.Calls("RegisterInstance")).To(And(HaveLen(1), cloudMapSignedBy("SECONDID/", "hidden-SECONDID")))
}

// This test sets the environment, so it cannot run beside others.
func TestCloudMapUsesThePodsEnvironmentOnlyWherePodIdentityIsAllowed(t *testing.T) {
	r, a, _ := cloudMapNewSerialRig(t)
	elsewhere := cloudmapfake.Start(r.moto)
	defer elsewhere.Close()
	folder := t.TempDir()
	r.Expect(os.WriteFile(filepath.Join(folder, "token"), []byte("dummy-web-identity"), 0o600)).To(Succeed())
	for key, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "PODID", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_SESSION_TOKEN": "pod-session", "AWS_REGION": "us-east-1",
		"AWS_ENDPOINT_URL": elsewhere.URL, "AWS_ENDPOINT_URL_SERVICEDISCOVERY": elsewhere.URL, "AWS_ENDPOINT_URL_STS": elsewhere.URL,
		"AWS_ROLE_ARN": "arn:aws:iam::123456789012:role/addon", "AWS_WEB_IDENTITY_TOKEN_FILE": filepath.Join(folder, "token"),
		// The settings of whoever runs the test must play no part.
		"AWS_CONFIG_FILE": filepath.Join(folder, "none"), "AWS_SHARED_CREDENTIALS_FILE": filepath.Join(folder, "none"),
		"AWS_PROFILE": "", "AWS_DEFAULT_PROFILE": "", "AWS_ACCESS_KEY": "", "AWS_SECRET_KEY": "", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "",
		"AWS_CONTAINER_CREDENTIALS_FULL_URI": "", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI": "",
	} {
		t.Setenv(key, value)
	}
	a.export("web", "10.1.0.1")
	r.start()
	r.awaitInstances("web", cloudMapA1)
	r.Expect(r.fake.Calls()).To(cloudMapSignedBy("DUMMYID/", []string{}))

	t.Log("A namespace that the operator has not listed gets no call")
	r.registry.SecretName, r.registry.CloudMap.PodIdentity = "", true
	r.setRegistries(r.registry)
	r.awaitRegistries("aws Refused PodIdentityNotAllowed")
	r.stop()
	r.Expect(r.fake.Calls()).To(cloudMapSignedBy("DUMMYID/", []string{}))
	r.Expect(elsewhere.Calls()).To(BeEmpty())

	t.Log("A pod without its token says what it needs")
	for _, key := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"} {
		t.Setenv(key, "")
	}
	t.Setenv("AWS_ENDPOINT_URL_STS", r.moto)
	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", filepath.Join(folder, "later"))
	r.policy.PodIdentityNamespaces = []string{r.name}
	r.start()
	r.awaitRegistries("aws Degraded CredentialsUnusable The add-on's pod cannot sign in")

	t.Log("With the token, it gets temporary credentials from STS")
	r.Expect(os.Rename(filepath.Join(folder, "token"), filepath.Join(folder, "later"))).To(Succeed())
	a.export("api", "10.1.0.2")
	r.awaitInstances("api", cloudMapA2)
	r.Expect(r.fake.Calls("RegisterInstance")[1:]).To(cloudMapSignedBy("ASIA", Not(BeEmpty())))
	r.Expect(elsewhere.Calls()).To(BeEmpty())
}
