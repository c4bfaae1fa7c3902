package controllers

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/services/adoption"
	"github.com/capaks/cluster-api-provider-aks/azure/services/agentpools"
	"github.com/capaks/cluster-api-provider-aks/azure/services/async"
)

// takeUp decides about a pool that exists, before anything is written to it or its machines are listed.
func (p *machinePoolPass) takeUp(ctx context.Context) error {
	if p.parent.Absent || p.parent.State == "Creating" {
		return nil
	}
	namesakes, err := agentpools.Examine(ctx, p.arm, p.target, p.parent, p.pool)
	if err != nil {
		return err
	}
	for _, namesake := range namesakes {
		if namesake.Owned {
			err = p.noteSize(ctx, namesake)
		} else {
			err = p.adopt(ctx, namesake)
		}
		if err != nil {
			return err
		}
	}
	// Left in place, the annotation would adopt whatever next takes the name.
	return p.annotate(ctx, infrav1.AdoptAnnotation, "")
}

// adopt takes up a pool that is not proven ours, unless it differs and nobody has asked for that.
func (p *machinePoolPass) adopt(ctx context.Context, namesake agentpools.ExistingPool) error {
	if err := adoption.CheckPool(p.target, namesake); err != nil {
		p.follow(p.connection, p.parent, namesake.Name(), "")
		return p.report(infrav1.AvailableCondition, err)
	}
	// The record is the proof from now on. It is stored for a pool that is only observed too, which may drift later.
	id := namesake.ID(p.target)
	if err := p.journal.Store(ctx, id, &async.Record{Existed: true, VMSize: sizeOf(namesake)}); err != nil {
		return err
	}
	p.event(corev1.EventTypeNormal, "Adopted", "Adopt", "Took up "+id.Short()+", which existed in Azure")
	return nil
}

// noteSize completes the record of a pool that CAPZ or an earlier release made.
func (p *machinePoolPass) noteSize(ctx context.Context, namesake agentpools.ExistingPool) error {
	id := namesake.ID(p.target)
	record, recorded := p.journal.Record(id)
	if namesake.Marked || !recorded || record.VMSize != "" || sizeOf(namesake) == "" {
		return nil
	}
	record.VMSize = sizeOf(namesake)
	return p.journal.Store(ctx, id, &record)
}

func sizeOf(namesake agentpools.ExistingPool) string {
	return ptr.Deref(namesake.Observed.Resource.Properties.VMSize, "")
}
