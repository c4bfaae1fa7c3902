//go:build e2e

package hub

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/servicediscovery"
	sdtypes "github.com/aws/aws-sdk-go-v2/service/servicediscovery/types"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	. "github.com/onsi/gomega"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/cloudmapfake"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/test/fixture"
	"github.com/capaks/cluster-api-provider-aks/test/tools"
)

// These are the ids of the pods at 10.1.0.1, 10.1.0.2 and 10.2.0.1, for a Service of the package fixture.
const (
	cloudMapA1 = "tcp-10_1_0_1-8080"
	cloudMapA2 = "tcp-10_1_0_2-8080"
	cloudMapB1 = "tcp-10_2_0_1-8080"
)

var cloudMapWrites = []string{"CreateHttpNamespace", "CreateService", "RegisterInstance", "DeregisterInstance"}

// cloudMapMoto is shared by the tests, each of which has a region of its own. It runs while any of them does.
var cloudMapMoto struct {
	sync.Mutex
	users  int
	url    string
	server *tools.Server
}

func cloudMapUseMoto(t *testing.T) (url string) {
	g, moto := NewWithT(t), &cloudMapMoto
	moto.Lock()
	defer moto.Unlock()
	if moto.users == 0 {
		g.Expect(os.Setenv("AWS_EC2_METADATA_DISABLED", "true")).To(Succeed())
		path, err := tools.Path(background, "moto")
		g.Expect(err).NotTo(HaveOccurred())
		port, err := tools.FreePort(background)
		g.Expect(err).NotTo(HaveOccurred())
		moto.url = "http://" + net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
		ctx, cancel := context.WithTimeout(background, 2*patience)
		defer cancel()
		env := []string{"AWS_EC2_METADATA_DISABLED=true", "MOTO_ALLOW_NONEXISTENT_REGION=true"}
		moto.server, err = tools.Serve(ctx, path, []string{"-H", "127.0.0.1", "-p", strconv.Itoa(port)}, env, func(ctx context.Context) error {
			_, err := cloudMapClient(moto.url, "eu-west-1").ListNamespaces(ctx, nil)
			return err
		})
		g.Expect(err).NotTo(HaveOccurred())
	}
	moto.users++
	t.Cleanup(func() {
		moto.Lock()
		defer moto.Unlock()
		if moto.users--; moto.users == 0 {
			moto.server.Stop()
		}
	})
	return moto.url
}

// cloudMapClient returns a client that reaches only the endpoint, without "data-" before its host.
func cloudMapClient(endpoint, region string) *servicediscovery.Client {
	oneHost := middleware.InitializeMiddlewareFunc("OneHost", func(
		ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
	) (middleware.InitializeOutput, middleware.Metadata, error) {
		out, metadata, err := next.HandleInitialize(smithyhttp.DisableEndpointHostPrefix(ctx, true), in)
		if err != nil {
			// The SDK's error leads to a live connection, which Gomega would print while another goroutine uses it.
			err = errors.New(err.Error())
		}
		return out, metadata, err
	})
	return servicediscovery.New(servicediscovery.Options{
		Region: region, BaseEndpoint: &endpoint, Retryer: aws.NopRetryer{},
		Credentials: credentials.NewStaticCredentialsProvider("OTHERWRITER", "dummy", ""),
		APIOptions:  []func(*middleware.Stack) error{func(s *middleware.Stack) error { return s.Initialize.Add(oneHost, middleware.Before) }},
	})
}

// cloudMapRig is a rig whose set has a Cloud Map registry named aws.
type cloudMapRig struct {
	*rig
	moto string
	fake *cloudmapfake.Fake
	// api is the client of the other writers and readers.
	api      *servicediscovery.Client
	registry setv1.Registry
}

// cloudMapNewRig runs the test in parallel. It does not start the add-on.
func cloudMapNewRig(t *testing.T) (r *cloudMapRig, a, b *cluster) {
	// moto is claimed before the test is put aside for later, so that it starts only once.
	cloudMapUseMoto(t)
	t.Parallel()
	return cloudMapNewSerialRig(t)
}

func cloudMapNewSerialRig(t *testing.T) (r *cloudMapRig, a, b *cluster) {
	r = &cloudMapRig{moto: cloudMapUseMoto(t), rig: newEmptyRig(t)}
	r.Expect(installMCS()).To(Succeed())
	r.fake = cloudmapfake.Start(r.moto)
	t.Cleanup(r.fake.Close)
	region := "eu-" + r.name
	r.api = cloudMapClient(r.fake.OthersURL, region)
	r.registry = setv1.Registry{Name: "aws", SecretName: "aws", CloudMap: &setv1.CloudMapRegistry{Region: region, Endpoint: r.fake.URL}}
	r.policy.Addresses = []string{r.fake.URL, r.moto}
	r.hub.create(r.credentials("aws", map[string]string{"AWS_ACCESS_KEY_ID": "DUMMYID", "AWS_SECRET_ACCESS_KEY": "dummy"}))
	r.setRegistries(r.registry)
	return r, r.join("a", servers[0]), r.join("b", servers[1])
}

// list makes the registry import these services, into the rig's namespace.
func (r *cloudMapRig) list(imports ...setv1.RegistryImport) {
	for i := range imports {
		imports[i].Namespace = r.name
	}
	r.registry.Imports = imports
	r.setRegistries(r.registry)
}

// createNamespace creates an HTTP namespace, and returns its id.
func (r *cloudMapRig) createNamespace(name string) *string {
	r.t.Helper()
	_, err := r.api.CreateHttpNamespace(background, &servicediscovery.CreateHttpNamespaceInput{Name: &name})
	r.Expect(err).NotTo(HaveOccurred())
	return r.namespace(r, name).Id
}

// namespace returns the only namespace of a name that AWS's controller would use.
func (r *cloudMapRig) namespace(g Gomega, name string) sdtypes.NamespaceSummary {
	list, err := r.api.ListNamespaces(background, nil)
	g.Expect(err).NotTo(HaveOccurred())
	var found []sdtypes.NamespaceSummary
	for _, namespace := range list.Namespaces {
		if *namespace.Name == name && namespace.Type != sdtypes.NamespaceTypeDnsPublic {
			found = append(found, namespace)
		}
	}
	g.Expect(found).To(HaveLen(1), "namespaces named %s", name)
	return found[0]
}

// createService creates a service without a health check, and returns its id.
func (r *cloudMapRig) createService(namespace *string, name string) *string {
	r.t.Helper()
	created, err := r.api.CreateService(background, &servicediscovery.CreateServiceInput{NamespaceId: namespace, Name: &name})
	r.Expect(err).NotTo(HaveOccurred())
	return created.Service.Id
}

func (r *cloudMapRig) services(namespace *string) []sdtypes.ServiceSummary {
	r.t.Helper()
	list, err := r.api.ListServices(background, &servicediscovery.ListServicesInput{
		Filters: []sdtypes.ServiceFilter{{Name: sdtypes.ServiceFilterNameNamespaceId, Values: []string{*namespace}}},
	})
	r.Expect(err).NotTo(HaveOccurred())
	return list.Services
}

func (r *cloudMapRig) register(service *string, id string, attributes map[string]string) {
	r.t.Helper()
	_, err := r.api.RegisterInstance(background, &servicediscovery.RegisterInstanceInput{ServiceId: service, InstanceId: &id, Attributes: attributes})
	r.Expect(err).NotTo(HaveOccurred())
}

func (r *cloudMapRig) deregister(service *string, id string) {
	r.t.Helper()
	_, err := r.api.DeregisterInstance(background, &servicediscovery.DeregisterInstanceInput{ServiceId: service, InstanceId: &id})
	r.Expect(err).NotTo(HaveOccurred())
}

// instances returns the attributes of a service's instances by id. The service is in the rig's namespace.
func (r *cloudMapRig) instances(g Gomega, service string) map[string]map[string]string {
	answer, err := r.api.DiscoverInstances(background, &servicediscovery.DiscoverInstancesInput{
		NamespaceName: r.namespace(g, r.name).Properties.HttpProperties.HttpName, ServiceName: &service, HealthStatus: sdtypes.HealthStatusFilterAll,
	})
	g.Expect(err).NotTo(HaveOccurred())
	byID := map[string]map[string]string{}
	for _, instance := range answer.Instances {
		byID[*instance.InstanceId] = instance.Attributes
	}
	g.Expect(byID).To(HaveLen(len(answer.Instances)), "distinct ids")
	return byID
}

func (r *cloudMapRig) awaitInstances(service string, ids ...string) {
	r.t.Helper()
	r.Eventually(func(g Gomega) (found []string) {
		for id := range r.instances(g, service) {
			found = append(found, id)
		}
		return found
	}).WithPolling(shortResync).Should(ConsistOf(ids), "instances of %s", service)
}

// awaitCalls waits until the add-on has begun this many more calls of an operation.
func (r *cloudMapRig) awaitCalls(operation string, count int) {
	r.t.Helper()
	calls := func() int { return len(r.fake.Calls(operation)) }
	r.Eventually(calls).Should(BeNumerically(">=", calls()+count), "calls of %s", operation)
}

// written describes the add-on's writes, as in "RegisterInstance tcp-10_1_0_1-8080".
func (r *cloudMapRig) written() (lines []string) {
	for _, call := range r.fake.Calls(cloudMapWrites...) {
		lines = append(lines, fmt.Sprint(call.Operation, " ", call.Instance))
	}
	return lines
}

// awaitRegistered waits until the export web no longer says that the registry refuses it.
func (r *cloudMapRig) awaitRegistered(c *cluster) {
	r.t.Helper()
	r.Eventually(func(g Gomega) []string {
		return fixture.Conditions(get(g, c, r.serviceExport("web")).Status.Conditions)
	}).
		Should(And(ContainElement("Valid=True/Valid"), Not(ContainElement(HavePrefix("Registered=")))))
}
