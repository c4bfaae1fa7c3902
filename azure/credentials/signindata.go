package credentials

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

// These are the keys of an identity's Secret.
const (
	clientSecretKey = "clientSecret"
	certificateKey  = "certificate"
	passwordKey     = "password"
)

const maxFileBytes = 1 << 20

// signInData is everything that an identity signs in with, as it was just read.
type signInData struct {
	identity           types.NamespacedName
	kind               infrav1.IdentityType
	tenantID, clientID string
	// secret is a client secret, or a certificate with its key, which password may protect.
	secret   []byte
	password string
	// source says where secret came from, for messages.
	source string
}

// SecretKey names the Secret that the identity uses, if it uses one.
// Where spec.clientSecret has no namespace, the Secret is in the identity's own.
func SecretKey(identity *infrav1.AzureClusterIdentity) (types.NamespacedName, bool) {
	spec := &identity.Spec
	uses := spec.Type == infrav1.ServicePrincipal || spec.Type == infrav1.ManualServicePrincipal ||
		(spec.Type == infrav1.ServicePrincipalCertificate && spec.CertPath == "")
	if !uses || spec.ClientSecret.Name == "" {
		return types.NamespacedName{}, false
	}
	return types.NamespacedName{Namespace: cmp.Or(spec.ClientSecret.Namespace, identity.Namespace), Name: spec.ClientSecret.Name}, true
}

func (c *Cache) load(ctx context.Context, identity *infrav1.AzureClusterIdentity) (*signInData, error) {
	spec := &identity.Spec
	data := &signInData{identity: client.ObjectKeyFromObject(identity), kind: spec.Type, tenantID: spec.TenantID, clientID: spec.ClientID}
	var err error
	switch spec.Type {
	case infrav1.ServicePrincipal, infrav1.ManualServicePrincipal:
		err = data.loadSecret(ctx, c.reader, identity, clientSecretKey)
		// `echo secret | base64` adds a line end, which no client secret has.
		data.secret, data.password = bytes.TrimRight(data.secret, "\r\n"), ""
	case infrav1.ServicePrincipalCertificate:
		if spec.CertPath != "" {
			err = data.loadFile("spec.certPath", spec.CertPath)
		} else {
			err = data.loadSecret(ctx, c.reader, identity, certificateKey, clientSecretKey)
		}
	case infrav1.UserAssignedIdentityCredential:
		err = data.loadCredentialsFile(spec.UserAssignedIdentityCredentialsPath)
	case infrav1.WorkloadIdentity:
		// The token is not kept in signInData, because the kubelet replaces it often and the access tokens stay valid.
		_, err = data.federatedToken(c.opts.FederatedTokenFile)
	case infrav1.UserAssignedMSI:
	default:
		err = invalid(data.identity,
			"spec.type %.100q is not known and cannot be changed; name another identity in spec.identityRef, of type WorkloadIdentity, "+
				"ServicePrincipal, ManualServicePrincipal, ServicePrincipalCertificate, UserAssignedMSI or UserAssignedIdentityCredential",
			spec.Type)
	}
	return data, err
}

// loadSecret reads the first of keys that has a value in the identity's Secret.
func (data *signInData) loadSecret(ctx context.Context, reader client.Reader, identity *infrav1.AzureClusterIdentity, keys ...string) error {
	name, ok := SecretKey(identity)
	if !ok {
		return invalid(data.identity, "spec.clientSecret.name is empty; set it to a Secret with the key %s", keys[0])
	}
	secret := &corev1.Secret{}
	switch err := reader.Get(ctx, name, secret); {
	case apierrors.IsNotFound(err):
		return invalid(data.identity, "Secret %s does not exist; create it with the key %s, or correct spec.clientSecret", name, keys[0])
	case err != nil:
		return fmt.Errorf("reading Secret %s: %w", name, err)
	}
	for _, key := range keys {
		if len(bytes.TrimSpace(secret.Data[key])) > 0 {
			data.secret, data.password = secret.Data[key], string(secret.Data[passwordKey])
			data.source = fmt.Sprintf("key %s of Secret %s", key, name)
			return nil
		}
	}
	return invalid(data.identity, "Secret %s has nothing under the key %s; add it", name, keys[0])
}

func (data *signInData) loadFile(field, path string) error {
	if path == "" {
		return invalid(data.identity, "%s is empty; set it to a file that is mounted into the manager's pod", field)
	}
	data.source = fmt.Sprintf("the file %.200q (%s)", path, field)
	var err error
	if data.secret, err = readFile(path); err != nil {
		return invalid(data.identity, "%s %v; mount it into the manager's pod, or correct the path", data.source, err)
	}
	return nil
}

// loadCredentialsFile reads the msi-dataplane format. It ignores the file's authentication_endpoint,
// since only the cloud's own authority may be asked for a token.
func (data *signInData) loadCredentialsFile(path string) error {
	if err := data.loadFile("spec.userAssignedIdentityCredentialsPath", path); err != nil {
		return err
	}
	var file struct {
		TenantID     string `json:"tenant_id"`
		ClientID     string `json:"client_id"`
		ClientSecret string `json:"client_secret"`
	}
	// The decoders' errors are dropped because they quote the file, and any file of the pod can be named.
	if json.Unmarshal(data.secret, &file) == nil && file.TenantID != "" && file.ClientID != "" {
		if certificate, err := base64.StdEncoding.DecodeString(file.ClientSecret); err == nil && len(certificate) > 0 {
			data.tenantID, data.clientID, data.secret = file.TenantID, file.ClientID, certificate
			return nil
		}
	}
	return invalid(data.identity,
		"%s is not a credentials file; supply JSON with tenant_id, client_id and a base64 certificate in client_secret", data.source)
}

func (data *signInData) federatedToken(path string) (string, error) {
	token, err := readFile(path)
	if err != nil {
		return "", invalid(data.identity,
			"the manager's service account token %q %v; project one there with the audience api://AzureADTokenExchange, "+
				"or set AZURE_FEDERATED_TOKEN_FILE", path, err)
	}
	return string(bytes.TrimSpace(token)), nil
}

// readFile reads a small regular file. Its errors complete a sentence about the file.
func readFile(path string) ([]byte, error) {
	// Pipes, devices and the files of /proc, whose size is 0, could keep a worker waiting for good.
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, errors.New("does not exist")
	case err != nil:
		return nil, errUnreadable
	case !info.Mode().IsRegular():
		return nil, errors.New("is not a regular file")
	case info.Size() == 0:
		return nil, errors.New("is empty")
	case info.Size() > maxFileBytes:
		return nil, errors.New("is larger than 1 MiB")
	}
	file, err := os.Open(path) // Naming a file is the feature; nothing of it is ever reported.
	if err != nil {
		return nil, errUnreadable
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes))
	if err != nil {
		return nil, errUnreadable
	}
	return content, nil
}

var errUnreadable = errors.New("cannot be read by the manager")
