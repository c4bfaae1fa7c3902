package cloudmap

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/servicediscovery"
	sdtypes "github.com/aws/aws-sdk-go-v2/service/servicediscovery/types"
	"github.com/aws/smithy-go"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	setv1 "github.com/capaks/cluster-api-provider-aks/exp/multicluster/api/v1alpha1"
	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/registries"
)

const (
	// maxInstances is how many instances a service can have. AWS does not raise that limit.
	maxInstances = 1000
	// pollInterval is how often a listed service is read. Cloud Map has no way to wait for a change.
	pollInterval = 2 * time.Second
	// missingNamespaceInterval is how often the namespaces are listed while that of a listed service is missing.
	missingNamespaceInterval = 10 * time.Second
	// An operation is polled at once, and then at intervals that double up to pollInterval, for at most operationTimeout.
	firstOperationPoll = 250 * time.Millisecond
	operationTimeout   = 2 * time.Minute
	// unreadableTimeout is how long polls of an operation may be throttled or go unanswered before that is reported.
	unreadableTimeout = 20 * time.Second
)

// ScanPeriod is long, because a scan costs a call for each namespace and each service of the account.
func (*client) ScanPeriod() time.Duration { return 10 * time.Minute }

func (c *client) Scan(ctx context.Context) (map[types.NamespacedName][]registries.Entry, error) {
	d, started := c.directory, time.Now()
	namespaces, err := d.namespaces.since(started, d.listNamespaces(ctx))
	if err != nil {
		return nil, explain(err)
	}
	found := map[types.NamespacedName][]registries.Entry{}
	var denied error
	for namespaceName, n := range namespaces {
		// Only what has a name that Kubernetes allows can hold our instances.
		if len(validation.IsDNS1123Label(namespaceName)) > 0 {
			continue
		}
		services, err := d.servicesIn(n).since(started, d.listServices(ctx, n))
		if err != nil {
			return nil, explain(err)
		}
		for name := range services {
			if len(validation.IsDNS1123Label(name)) > 0 {
				continue
			}
			instances, err := c.discover(ctx, n, name, map[string]string{attrSet: c.set.String()})
			if isDenial(err) {
				denied = explain(err)
			} else if err != nil && !hasCode(err, "NamespaceNotFound", "ServiceNotFound") {
				return nil, explain(err)
			}
			service := types.NamespacedName{Namespace: namespaceName, Name: name}
			for _, instance := range instances {
				found[service] = append(found[service], c.storedEntry(aws.ToString(instance.InstanceId), instance.Attributes))
			}
		}
	}
	return found, denied
}

func (c *client) discover(ctx context.Context, n namespace, service string, with map[string]string) ([]sdtypes.HttpInstanceSummary, error) {
	answer, err := c.api.DiscoverInstances(ctx, &servicediscovery.DiscoverInstancesInput{
		NamespaceName: &n.httpName, ServiceName: &service, QueryParameters: with,
		HealthStatus: sdtypes.HealthStatusFilterAll, MaxResults: aws.Int32(maxInstances),
	})
	if err != nil {
		return nil, err
	}
	return answer.Instances, nil
}

// Read uses ListInstances, which is slower than DiscoverInstances but does not come from a cache.
func (c *client) Read(ctx context.Context, service types.NamespacedName) ([]registries.Entry, int, error) {
	_, id, err := c.directory.findService(ctx, service, time.Now())
	if err != nil || id == "" {
		return nil, maxInstances, explain(err)
	}
	var entries []registries.Entry
	for pages := servicediscovery.NewListInstancesPaginator(c.api, &servicediscovery.ListInstancesInput{ServiceId: &id}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, 0, explain(c.directory.check(err))
		}
		for _, instance := range page.Instances {
			entries = append(entries, c.storedEntry(aws.ToString(instance.Id), instance.Attributes))
		}
	}
	return entries, maxInstances - len(entries), nil
}

func (c *client) Register(ctx context.Context, service types.NamespacedName, entry registries.Entry) error {
	id, err := c.directory.ensureService(ctx, service)
	if err != nil {
		return explain(c.directory.check(err))
	}
	started, err := c.api.RegisterInstance(ctx, &servicediscovery.RegisterInstanceInput{ServiceId: &id, InstanceId: &entry.ID, Attributes: entry.Fields})
	if _, refused := errors.AsType[smithy.APIError](err); refused {
		return explain(c.directory.check(err))
	}
	if err == nil {
		err = await(ctx, c.api, started.OperationId)
	}
	if problem, ok := errors.AsType[*registries.Problem](err); err == nil || ok && problem.Reason == registries.Rejected {
		return err
	}
	// AWS may have accepted the request, and we have not seen its operation end.
	return fmt.Errorf("%w; %w", explain(err), registries.ErrUnfinished)
}

func (c *client) Deregister(ctx context.Context, service types.NamespacedName, entry registries.Entry) error {
	_, id, err := c.directory.findService(ctx, service, time.Time{})
	if err != nil || id == "" {
		return explain(err)
	}
	started, err := c.api.DeregisterInstance(ctx, &servicediscovery.DeregisterInstanceInput{ServiceId: &id, InstanceId: &entry.ID})
	switch {
	case hasCode(c.directory.check(err), "InstanceNotFound", "ServiceNotFound"):
		return nil
	case err != nil:
		return explain(err)
	}
	return explain(await(ctx, c.api, started.OperationId))
}

// await returns once an operation has ended. An instance takes no other write before that. A poll that fails does not stop the
// operation, so await keeps trying: an instance that appeared after the caller had looked for it would stay until the next scan.
func await(ctx context.Context, api *servicediscovery.Client, id *string) error {
	deadline, answered := time.Now().Add(operationTimeout), time.Now()
	for delay := firstOperationPoll; time.Now().Before(deadline); delay = min(2*delay, pollInterval) {
		answer, err := api.GetOperation(ctx, &servicediscovery.GetOperationInput{OperationId: id})
		if err == nil {
			answered = time.Now()
		}
		switch {
		case hasCode(err, "OperationNotFound"):
			// A new operation may not be visible yet.
		case err != nil && mayPass(err) && time.Since(answered) < unreadableTimeout:
		case err != nil:
			return err
		case answer.Operation == nil:
		case answer.Operation.Status == sdtypes.OperationStatusSuccess:
			return nil
		case answer.Operation.Status == sdtypes.OperationStatusFail:
			return registries.Problemf(registries.Rejected, "AWS failed an operation with %.60q: %.250q",
				aws.ToString(answer.Operation.ErrorCode), aws.ToString(answer.Operation.ErrorMessage))
		}
		if !registries.Pause(ctx, delay, nil) {
			return ctx.Err()
		}
	}
	return registries.Problemf(registries.Throttled, "AWS has not finished an operation within %s", operationTimeout)
}

// Tidy has nothing to do, because namespaces and services are shared with other writers.
func (*client) Tidy(context.Context, func(registries.Mark) bool) error { return nil }

// Watch polls. The cursor says only whether there was an earlier answer.
func (c *client) Watch(ctx context.Context, listed setv1.RegistryImport, cursor uint64) ([]registries.Found, uint64, error) {
	if cursor != 0 && !registries.Pause(ctx, pollInterval, nil) {
		return nil, 0, ctx.Err()
	}
	d := c.directory
	namespaceName, service, _ := strings.Cut(listed.From, "/")
	n, err := d.namespaces.find(namespaceName, time.Now().Add(-missingNamespaceInterval), d.listNamespaces(ctx))
	if err != nil {
		return nil, 0, explain(err)
	}
	var instances []sdtypes.HttpInstanceSummary
	if n.id != "" {
		instances, err = c.discover(ctx, n, service, nil)
	}
	switch {
	case hasCode(err, "ServiceNotFound"):
		// A service that nobody has created yet has no instances.
	case n.id == "", hasCode(d.check(err), "NamespaceNotFound"):
		// The credentials of another account give the same answer, so it is no proof that the instances are gone.
		return nil, 0, registries.Problemf(registries.NotFound, "This account and region have no HTTP or private DNS namespace %s. "+
			"Create it, or check the import's name, the region and the credentials", namespaceName)
	case err != nil:
		return nil, 0, explain(err)
	}
	var found []registries.Found
	for _, summary := range instances {
		if instance, ok := c.instanceOf(summary); ok {
			found = append(found, registries.Found{Instance: instance, Mark: markIn(summary.Attributes)})
		}
	}
	return found, 1, nil
}
