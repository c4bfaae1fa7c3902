package hub

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/mcs-api/config/crd"
	mcsv1 "sigs.k8s.io/mcs-api/pkg/apis/v1beta1"
	"sigs.k8s.io/yaml"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/test/apiserver"
)

// patience is long enough for a busy machine. Only a failing test ever waits that long.
const patience = time.Minute

// servers are the members a, b and c of every test. The last is the management cluster too.
var servers [3]*apiserver.Server

func hubServer() *apiserver.Server { return servers[2] }

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	code, err := 0, startServers()
	if err == nil {
		code = m.Run()
	}
	var stopping errgroup.Group
	for _, server := range servers {
		if server != nil {
			stopping.Go(server.Stop)
		}
	}
	if err := errors.Join(err, stopping.Wait()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func startServers() error {
	var group errgroup.Group
	for i := range servers {
		group.Go(func() (err error) {
			if servers[i], err = apiserver.Start(apiserver.Options{}); err != nil {
				return err
			}
			return errors.Join(mcsv1.Install(servers[i].Scheme), setv1.AddToScheme(servers[i].Scheme))
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	_, err := envtest.InstallCRDs(hubServer().Config, envtest.CRDInstallOptions{Paths: []string{"../../config/default"}, MaxTime: patience})
	return err
}

// installMCS installs the CRDs as someone else would, so that no test's set removes them from under another.
var installMCS = sync.OnceValue(func() error {
	var group errgroup.Group
	for _, server := range servers {
		group.Go(func() error {
			definitions := []*apiextensionsv1.CustomResourceDefinition{{}, {}}
			if err := errors.Join(yaml.Unmarshal(crd.ServiceExportCRD, definitions[0]), yaml.Unmarshal(crd.ServiceImportCRD, definitions[1])); err != nil {
				return err
			}
			_, err := envtest.InstallCRDs(server.Config, envtest.CRDInstallOptions{CRDs: definitions, MaxTime: patience})
			return err
		})
	}
	return group.Wait()
})

var background = context.Background()
