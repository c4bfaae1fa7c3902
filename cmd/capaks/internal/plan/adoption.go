package plan

import (
	"context"
	"errors"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure"
	"github.com/capaks/cluster-api-provider-aks/azure/services"
	"github.com/capaks/cluster-api-provider-aks/azure/services/adoption"
	"github.com/capaks/cluster-api-provider-aks/azure/services/agentpools"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
	"github.com/capaks/cluster-api-provider-aks/azure/services/managedclusters"
)

// adoptIfNeeded reports whether the plan can go on with an AKS cluster that exists, and enters its adoption if it is not ours yet.
func (p *planner) adoptIfNeeded(ctx context.Context, existing managedclusters.Observed) bool {
	if existing.Resource == nil || existing.Ours {
		return true
	}
	a := p.controlPlane()
	var pools []agentpools.Pool
	for _, pool := range p.orderedPools() {
		pools = append(pools, p.withReplicas(pool, nil))
	}
	adopted := true
	o := p.step(a, func(c async.Client) error {
		err := adoption.CheckCluster(ctx, c, p.target, existing, pools)
		// Observing leaves no mark in Azure, so the controller may well have adopted this cluster while it matched.
		if a.observes && p.noteNotAdopted(a, err) {
			adopted = false
			return nil
		}
		return err
	})
	if o.refused {
		return false
	}
	if adopted {
		p.enterAdoption(p.target.ID())
	}
	// The services go by this annotation, as they go by the address that the controller would have published.
	metav1.SetMetaDataAnnotation(&p.target.ControlPlane.ObjectMeta, infrav1.AdoptAnnotation, "true")
	p.adopting = adopted
	return true
}

// adoptPoolIfNeeded returns a pool as the controller would manage it, and whether it would.
func (p *planner) adoptPoolIfNeeded(ctx context.Context, parent *projection, pool agentpools.Pool) (agentpools.Pool, bool) {
	a := p.actorOf(pool)
	if p.base != nil && p.base.served[pool.Object.Name] {
		pool = asServing(pool)
	}
	o := p.step(a, func(c async.Client) error {
		if parent.Absent {
			return nil
		}
		namesakes, err := agentpools.Examine(ctx, c, p.target, parent.Observed, p.withReplicas(pool, parent))
		for _, namesake := range namesakes {
			if !namesake.Owned {
				err = errors.Join(err, p.decideOn(a, namesake))
			}
		}
		return err
	})
	p.served[pool.Object.Name] = !o.refused
	return asServing(pool), !o.refused
}

// decideOn judges a pool that lacks our tag. CAPZ and earlier releases made such pools, and only the management cluster
// knows whether an object manages one already. The plan can be sure that none does only if the base shows the objects to be new.
func (p *planner) decideOn(a actor, namesake agentpools.ExistingPool) error {
	err := adoption.CheckPool(p.target, namesake)
	isNew := p.base != nil || namesake.Object.UID != ""
	switch {
	case p.adopting, err == nil && (isNew || services.AsksToAdopt(namesake.Object)):
		p.enterAdoption(namesake.ID(p.target))
	case isNew && !a.observes:
		return err
	default:
		p.noteNotAdopted(a, err)
	}
	return nil
}

// noteNotAdopted enters a NotAdopted error as a note, and reports whether err was one.
func (p *planner) noteNotAdopted(a actor, err error) bool {
	stalled, ok := errors.AsType[*azure.StalledError](err)
	if !ok || stalled.Reason != infrav1.NotAdoptedReason {
		return false
	}
	p.notice(&p.result.Notes, a, stalled.Reason, "Unless this object has taken it up already, the plan does not apply: "+stalled.Message)
	return true
}

func (p *planner) enterAdoption(id azure.ID) {
	p.result.Adoptions = append(p.result.Adoptions, Change{Action: Adopt, Resource: id.Short(), ID: id.String(), Fields: []Field{}})
}

// asServing returns a pool whose object shows that it manages the pool of its name.
func asServing(pool agentpools.Pool) agentpools.Pool {
	pool.Object = pool.Object.DeepCopy()
	pool.Object.Status.Ready = true
	return pool
}

// handOver plans the renaming of a pool's objects. The new object gets the records of the old one.
func (p *planner) handOver(from, to agentpools.Pool) {
	old, successor := p.actorOf(from), p.actorOf(to)
	p.earlier[successor.String()] = maps.Clone(p.earlier[old.String()])
	p.base.served[to.Object.Name] = p.base.served[from.Object.Name]
	p.notice(&p.result.Notes, successor, HandedOverReason, "It takes over "+to.ID(p.target).Short()+" from "+old.String())
}
