package node

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capaks/cluster-api-provider-aks/test/internal/kube"
)

// Tokens outlast any sandbox, so nothing has to renew them.
const tokenLifetime = 365 * 24 * time.Hour

// token returns a token of the pod's ServiceAccount.
func (p *Pod) token(ctx context.Context, audiences ...string) (string, error) {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{
		Namespace: p.deployment.Namespace,
		Name:      p.deployment.Spec.Template.Spec.ServiceAccountName,
	}}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences:         audiences,
		ExpirationSeconds: ptr.To(int64(tokenLifetime.Seconds())),
	}}
	if err := p.node.Client.SubResource("token").Create(ctx, account, request); err != nil {
		return "", fmt.Errorf("getting a token for ServiceAccount %q: %w", account.Name, err)
	}
	return request.Status.Token, nil
}

// mountVolumes writes each volume's files at its mount path below root.
func (p *Pod) mountVolumes(ctx context.Context, root string, container corev1.Container) error {
	volumes := p.deployment.Spec.Template.Spec.Volumes
	for _, mount := range container.VolumeMounts {
		// The API server refuses a mount that names no volume.
		volume := volumes[slices.IndexFunc(volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		files, err := p.volumeFiles(ctx, volume)
		if err != nil {
			return fmt.Errorf("volume %q: %w", volume.Name, err)
		}
		if err := kube.WriteFiles(filepath.Join(root, filepath.Join("/", mount.MountPath)), files); err != nil {
			return err
		}
	}
	return nil
}

func (p *Pod) volumeFiles(ctx context.Context, volume corev1.Volume) (map[string][]byte, error) {
	switch {
	case volume.Secret != nil:
		if files, err := p.node.issueCertificate(ctx, p.deployment.Namespace, volume.Secret.SecretName); files != nil || err != nil {
			return files, err
		}
		return p.secret(ctx, volume.Secret.SecretName, volume.Secret.Optional)
	case volume.Projected != nil:
		files := map[string][]byte{}
		for _, source := range volume.Projected.Sources {
			if source.ServiceAccountToken == nil {
				return nil, errors.New("the sandbox projects only ServiceAccount tokens")
			}
			token, err := p.token(ctx, source.ServiceAccountToken.Audience)
			if err != nil {
				return nil, err
			}
			files[source.ServiceAccountToken.Path] = []byte(token)
		}
		return files, nil
	default:
		return nil, errors.New("the sandbox mounts only secret and projected volumes")
	}
}

func (p *Pod) secret(ctx context.Context, name string, optional *bool) (map[string][]byte, error) {
	secret := &corev1.Secret{}
	err := p.node.Client.Get(ctx, client.ObjectKey{Namespace: p.deployment.Namespace, Name: name}, secret)
	if ptr.Deref(optional, false) {
		err = client.IgnoreNotFound(err)
	}
	return secret.Data, err
}

// environment resolves the container's variables, and moves paths inside a volume below root.
// Those that describe the Pod object stay unset, since there is none.
func (p *Pod) environment(ctx context.Context, root string, container corev1.Container) ([]string, error) {
	var env []string
	for _, variable := range container.Env {
		value := variable.Value
		if from := variable.ValueFrom; from != nil {
			if from.SecretKeyRef == nil {
				continue
			}
			data, err := p.secret(ctx, from.SecretKeyRef.Name, from.SecretKeyRef.Optional)
			if err != nil {
				return nil, fmt.Errorf("variable %s: %w", variable.Name, err)
			}
			value = string(data[from.SecretKeyRef.Key])
		}
		if slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return strings.HasPrefix(value, m.MountPath) }) {
			value = filepath.Join(root, value)
		}
		env = append(env, variable.Name+"="+value)
	}
	return env, nil
}
