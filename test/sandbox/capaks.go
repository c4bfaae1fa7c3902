package sandbox

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
)

// capaksBuild builds the command line once for all sandboxes of a process, and only if one uses it.
var capaksBuild struct {
	sync.Once
	err error
}

// Capaks returns a capaks command, which signs in to the simulator and can reach no other host.
func (s *Sandbox) Capaks(ctx context.Context, args ...string) Command {
	capaksBuild.Do(func() {
		_, capaksBuild.err = s.host.build(context.WithoutCancel(ctx), "go", "build", "-buildvcs=false", "-o", s.capaksBinary(), "./cmd/capaks")
	})
	cmd := s.command(ctx, "capaks", args)
	if capaksBuild.err != nil {
		cmd.Err = capaksBuild.err
	}
	return cmd
}

func (s *Sandbox) capaksBinary() string { return filepath.Join(s.host.root, "bin", "capaks") }

// capaksVariables point capaks at the simulator. They cut the default credential chain down to the service principal,
// so that it asks neither the metadata address nor the user's Azure CLI.
func (a *Azure) capaksVariables() Variables {
	return Variables{
		"AZURE_TOKEN_CREDENTIALS":          "EnvironmentCredential",
		"CAPAKS_AUTHORITY_HOST":            a.URL(),
		"CAPAKS_RESOURCE_MANAGER_ENDPOINT": a.URL(),
		"CAPAKS_RESOURCE_MANAGER_AUDIENCE": "https://management.core.windows.net/",
		"CAPAKS_CA_FILE":                   filepath.Join(a.host.Scratch, caFile),
	}
}

// writeCapaks writes the capaks on the sandbox's PATH, which holds to the simulator whatever the user's environment says.
func (s *Sandbox) writeCapaks() error {
	variables := s.Azure.capaksVariables()
	maps.Copy(variables, Variables{
		"AZURE_TENANT_ID": tenantID, "AZURE_CLIENT_ID": ServicePrincipalClientID, "AZURE_CLIENT_SECRET": s.Azure.secret,
		// Any address but loopback meets a proxy that is none.
		"HTTPS_PROXY": s.Azure.AdminURL(), "HTTP_PROXY": s.Azure.AdminURL(),
	})
	// A region that is to be detected would be asked of the metadata address.
	script := []byte("#!/bin/sh\nunset NO_PROXY no_proxy AZURE_REGIONAL_AUTHORITY_NAME MSAL_FORCE_REGION\n")
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		script = fmt.Appendf(script, "export %s=%s\n", name, quote(variables[name]))
	}
	return writeScript(filepath.Join(s.bin(), "capaks"), fmt.Appendf(script, "exec %s \"$@\"\n", quote(s.capaksBinary())))
}
