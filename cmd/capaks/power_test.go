package main

import (
	"testing"

	. "github.com/onsi/gomega"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

func TestEditsComeBeforeAStopAndAfterAStart(t *testing.T) {
	r := newRig(t)
	r.addShop()
	scaled := func(power string) string { return shopWith("powerState: "+power, "", "replicas: 2", "replicas: 3") }
	r.Expect(changes(r.plan(2, scaled("Stopped")).Clusters[0].Changes)).To(HaveExactElements(HaveSuffix("count: 2 -> 3"), "stop managedClusters/shop"))

	status, _ := r.azure.Do("POST", clusterID+"/stop", nil)
	r.Expect(status).To(Equal(202))
	r.plan(0, shopWith("powerState: Stopped", ""))
	waiting := r.plan(2, scaled("Stopped"), shop()).Clusters[0]
	r.Expect(changes(waiting.Changes)).To(HaveExactElements(HaveSuffix("count: 2 -> 3")))
	r.Expect(waiting.Waits).To(ConsistOf(HaveField("Reason", infrav1.StoppedReason)))
	starting := r.plan(2, scaled("Running"), shop()).Clusters[0]
	r.Expect(changes(starting.Changes)).To(HaveExactElements("start managedClusters/shop", HaveSuffix("count: 2 -> 3")))
	r.Expect(starting.Waits).To(BeEmpty())
}
