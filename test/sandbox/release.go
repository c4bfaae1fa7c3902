package sandbox

import (
	"context"
	"os"
	"path/filepath"
)

// Release is a provider that was built beforehand, which a sandbox installs in place of the working tree.
type Release struct {
	// Repository is the absolute path of its clusterctl repository, which holds a folder for each version.
	Repository string
	// Version is the one to install.
	Version string
	// Images maps the name of each image to the absolute path of its entrypoint. A Deployment with another image does not start.
	Images map[string]string
}

// release returns what is installed.
func (s *Sandbox) release() Release {
	if s.options.Release != nil {
		return *s.options.Release
	}
	return Release{Repository: filepath.Join(s.host.dir, "repository", "infrastructure-aks"), Version: providerVersion}
}

func (s *Sandbox) writeManifests(ctx context.Context) error {
	if s.options.Release != nil {
		return nil
	}
	_, err := s.host.build(ctx, filepath.Join(s.host.root, "hack", "manifests.sh"), filepath.Join(s.Repository(), providerVersion))
	return err
}

// cloudArgs and cloudEnv tell the provider where Azure is.
func (s *Sandbox) cloudArgs() []string {
	if s.options.RealAzure {
		return nil
	}
	return s.Azure.managerArgs()
}

func (s *Sandbox) cloudEnv() []string {
	if !s.options.RealAzure {
		return s.Azure.managerEnv()
	}
	var env []string
	for _, name := range []string{"HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"} {
		env = append(env, name+"="+os.Getenv(name))
	}
	return env
}
