package azuresim

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
)

const (
	roleAdmin = "clusterAdmin"
	roleUser  = "clusterUser"
)

func (s *Server) listCredentials(c *call, r *resource, role string) reply {
	props := r.props()
	switch {
	case !r.cluster.provisioned:
		return badRequest("ControlPlaneNotFound", "Managed cluster %s has no control plane yet.", r.name).reply()
	case role == roleAdmin && flag(props, "disableLocalAccounts"):
		return badRequest("BadRequest", "Getting static credential is not allowed because this cluster is set to disable local accounts.").reply()
	}
	config := kubeconfig{cluster: r.name, user: role + "_" + r.group + "_" + r.name}
	if role == roleUser && has(props, "aadProfile") {
		config.entra, config.tenant = cmp.Or(strings.ToLower(c.query.Get("format")), "exec"), str(props, "aadProfile.tenantID")
	}
	if s.opts.Workloads == nil {
		config.serverName = cmp.Or(str(props, "privateFQDN"), str(props, "fqdn"))
		if strings.EqualFold(c.query.Get("server-fqdn"), "public") {
			config.serverName = cmp.Or(str(props, "fqdn"), config.serverName)
		}
	}
	return reply{later: func(ctx context.Context) reply {
		access, err := s.access(ctx, r)
		if err != nil {
			return aksError(http.StatusInternalServerError, "InternalServerError", "The cluster's API server is not available: %v", err).reply()
		}
		value := base64.StdEncoding.EncodeToString([]byte(config.text(access)))
		return reply{status: http.StatusOK, body: object{"kubeconfigs": []any{object{"name": role, "value": value}}}}
	}}
}

// kubeconfig describes one. Its entra is the format of an Entra sign-in, or empty for a local account.
type kubeconfig struct {
	cluster, user, serverName, entra, tenant string
}

func (k kubeconfig) text(access Access) string {
	var out strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&out, format+"\n", args...) }
	optional := func(key, value string) {
		if value != "" {
			line("    %s: %q", key, value)
		}
	}
	base64Of := base64.StdEncoding.EncodeToString
	line("apiVersion: v1\nkind: Config\ncurrent-context: %q", k.cluster)
	line("clusters:\n- name: %q\n  cluster:\n    server: %q", k.cluster, access.Server)
	optional("certificate-authority-data", base64Of(access.CA))
	optional("tls-server-name", k.serverName)
	line("contexts:\n- name: %[1]q\n  context:\n    cluster: %[1]q\n    user: %[2]q", k.cluster, k.user)
	line("users:\n- name: %q\n  user:", k.user)
	switch k.entra {
	case "":
		optional("client-certificate-data", base64Of(access.ClientCert))
		optional("client-key-data", base64Of(access.ClientKey))
		optional("token", access.Token)
	case "azure":
		line("    auth-provider:\n      name: azure\n      config:")
		line("        apiserver-id: %s\n        client-id: %s\n        tenant-id: %q", aksServerApplication, aksClientApplication, k.tenant)
		line("        config-mode: \"1\"\n        environment: AzurePublicCloud")
	default:
		line("    exec:\n      apiVersion: client.authentication.k8s.io/v1beta1\n      command: kubelogin\n      provideClusterInfo: false")
		line("      args: [get-token, --environment, AzurePublicCloud, --server-id, %s, --client-id, %s, --tenant-id, %q, --login, devicecode]",
			aksServerApplication, aksClientApplication, k.tenant)
	}
	return out.String()
}
