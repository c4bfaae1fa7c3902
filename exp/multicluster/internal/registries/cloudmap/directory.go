package cloudmap

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/servicediscovery"
	sdtypes "github.com/aws/aws-sdk-go-v2/service/servicediscovery/types"
	"k8s.io/apimachinery/pkg/types"

	"github.com/capaks/cluster-api-provider-aks/exp/multicluster/internal/registries"
)

// recordTTL is the time to live, in seconds, that AWS's controller gives the SRV records of a private DNS namespace.
const recordTTL = 60

// directory finds and creates namespaces and services. It remembers what it has listed, because AWS allows few such calls.
type directory struct {
	api *servicediscovery.Client

	namespaces listing[namespace]
	// services holds a *listing[string] of service ids for each namespace's id.
	services sync.Map
	// creating lets only one caller at a time create a namespace or a service.
	creating sync.Mutex
}

type namespace struct {
	id string
	// httpName is what DiscoverInstances takes. It differs from the name if a deleted namespace had that.
	httpName string
	dns      bool
}

// listing is the remembered answer to a list, by name.
type listing[T any] struct {
	// refreshing is held during a call, so that callers who need a new list share one. Those who do not are never held up.
	refreshing sync.Mutex

	mu     sync.Mutex
	asked  time.Time
	byName map[string]T
}

func (l *listing[T]) snapshot() (map[string]T, time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.byName, l.asked
}

func (l *listing[T]) store(byName map[string]T, asked time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.byName, l.asked = byName, asked
}

// since returns an answer that was asked for no earlier than a time. Callers must not modify it.
func (l *listing[T]) since(earliest time.Time, list func() (map[string]T, error)) (map[string]T, error) {
	l.refreshing.Lock()
	defer l.refreshing.Unlock()
	if byName, asked := l.snapshot(); byName != nil && !asked.Before(earliest) {
		return byName, nil
	}
	asked := time.Now()
	byName, err := list()
	if err == nil {
		l.store(byName, asked)
	}
	return byName, err
}

// find returns a remembered item. If there is none, it looks in an answer that was asked for no earlier than a time.
func (l *listing[T]) find(name string, earliest time.Time, list func() (map[string]T, error)) (T, error) {
	byName, _ := l.snapshot()
	if item, ok := byName[name]; ok {
		return item, nil
	}
	byName, err := l.since(earliest, list)
	return byName[name], err
}

// put remembers an item that has just been created.
func (l *listing[T]) put(name string, item T) {
	l.refreshing.Lock()
	defer l.refreshing.Unlock()
	old, asked := l.snapshot()
	byName := map[string]T{name: item}
	maps.Copy(byName, old)
	l.store(byName, asked)
}

// listNamespaces leaves out public ones, as AWS's controller does. Of several with one name it takes the oldest.
func (d *directory) listNamespaces(ctx context.Context) func() (map[string]namespace, error) {
	return func() (map[string]namespace, error) {
		var summaries []sdtypes.NamespaceSummary
		for pages := servicediscovery.NewListNamespacesPaginator(d.api, &servicediscovery.ListNamespacesInput{}); pages.HasMorePages(); {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return nil, err
			}
			summaries = append(summaries, page.Namespaces...)
		}
		slices.SortFunc(summaries, func(a, b sdtypes.NamespaceSummary) int {
			return cmp.Or(aws.ToTime(b.CreateDate).Compare(aws.ToTime(a.CreateDate)), cmp.Compare(aws.ToString(b.Id), aws.ToString(a.Id)))
		})
		byName := map[string]namespace{}
		for _, summary := range summaries {
			n := namespace{id: aws.ToString(summary.Id), httpName: aws.ToString(summary.Name), dns: summary.Type == sdtypes.NamespaceTypeDnsPrivate}
			if summary.Properties != nil && summary.Properties.HttpProperties != nil {
				n.httpName = cmp.Or(aws.ToString(summary.Properties.HttpProperties.HttpName), n.httpName)
			}
			if summary.Type != sdtypes.NamespaceTypeDnsPublic {
				byName[aws.ToString(summary.Name)] = n
			}
		}
		return byName, nil
	}
}

func (d *directory) servicesIn(n namespace) *listing[string] {
	l, _ := d.services.LoadOrStore(n.id, &listing[string]{})
	return l.(*listing[string])
}

func (d *directory) listServices(ctx context.Context, n namespace) func() (map[string]string, error) {
	return func() (map[string]string, error) {
		input := &servicediscovery.ListServicesInput{Filters: []sdtypes.ServiceFilter{{
			Name: sdtypes.ServiceFilterNameNamespaceId, Values: []string{n.id}, Condition: sdtypes.FilterConditionEq,
		}}}
		ids := map[string]string{}
		for pages := servicediscovery.NewListServicesPaginator(d.api, input); pages.HasMorePages(); {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return nil, err
			}
			for _, summary := range page.Services {
				ids[aws.ToString(summary.Name)] = aws.ToString(summary.Id)
			}
		}
		return ids, nil
	}
}

// findService returns a service's namespace and id. Either is empty if it was missing from a list that was asked for no earlier than a time.
func (d *directory) findService(ctx context.Context, service types.NamespacedName, earliest time.Time) (namespace, string, error) {
	n, err := d.namespaces.find(service.Namespace, earliest, d.listNamespaces(ctx))
	if err != nil || n.id == "" {
		return n, "", err
	}
	id, err := d.servicesIn(n).find(service.Name, earliest, d.listServices(ctx, n))
	return n, id, err
}

// ensureService returns a service's id, and first creates the service and its namespace if the last lists lacked them. Neither is
// ever deleted, since other writers share them.
func (d *directory) ensureService(ctx context.Context, service types.NamespacedName) (string, error) {
	if _, id, err := d.findService(ctx, service, time.Time{}); err != nil || id != "" {
		return id, err
	}
	d.creating.Lock()
	defer d.creating.Unlock()
	n, id, err := d.findService(ctx, service, time.Time{})
	if err == nil && n.id == "" {
		n, err = d.createNamespace(ctx, service.Namespace)
	}
	if err != nil || id != "" {
		return id, err
	}
	input := &servicediscovery.CreateServiceInput{Name: &service.Name, NamespaceId: &n.id}
	if n.dns {
		input.DnsConfig = &sdtypes.DnsConfig{DnsRecords: []sdtypes.DnsRecord{{Type: sdtypes.RecordTypeSrv, TTL: aws.Int64(recordTTL)}}}
	}
	created, err := d.api.CreateService(ctx, input)
	if err != nil {
		return "", err
	}
	id = aws.ToString(created.Service.Id)
	d.servicesIn(n).put(service.Name, id)
	return id, nil
}

func (d *directory) createNamespace(ctx context.Context, name string) (namespace, error) {
	started, err := d.api.CreateHttpNamespace(ctx, &servicediscovery.CreateHttpNamespaceInput{Name: &name})
	if err == nil {
		err = await(ctx, d.api, started.OperationId)
	}
	if err != nil {
		return namespace{}, err
	}
	n, err := d.namespaces.find(name, time.Now(), d.listNamespaces(ctx))
	if err == nil && n.id == "" {
		err = registries.Problemf(registries.Throttled, "AWS does not list the new namespace %s yet", name)
	}
	return n, err
}

// check returns an error as it is. If the error shows that what was listed is out of date, it first forgets that.
func (d *directory) check(err error) error {
	if hasCode(err, "NamespaceNotFound", "ServiceNotFound", "NamespaceAlreadyExists", "ServiceAlreadyExists") {
		d.namespaces.store(nil, time.Time{})
		d.services.Clear()
	}
	return err
}
