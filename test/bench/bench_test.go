package main

import (
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

func TestAPercentileIsASampleByNearestRank(t *testing.T) {
	g := NewWithT(t)
	var samples []time.Duration
	for _, i := range seeded(1).Perm(200) {
		samples = append(samples, time.Duration(i+1))
	}
	for p, want := range map[int]time.Duration{0: 1, 50: 100, 99: 198, 100: 200} {
		g.Expect(percentile(samples, p)).To(Equal(want), "p%d", p)
	}
	g.Expect(slices.IsSorted(samples)).To(BeFalse())
	g.Expect(percentile([]time.Duration{9, 1, 5}, 99)).To(BeEquivalentTo(9))
	g.Expect(percentile([]time.Duration{7}, 50)).To(BeEquivalentTo(7))
}

func TestCreatesHaveTheRecordedMedianAndExtremes(t *testing.T) {
	g := NewWithT(t)
	for _, n := range []int{3, 100, 1000} {
		durations := createDurations(n, seeded(1))
		g.Expect(durations).To(HaveLen(n))
		g.Expect(slices.Min(durations)).To(Equal(166 * time.Second))
		g.Expect(percentile(durations, 50)).To(BeNumerically("~", 302*time.Second, time.Second))
		g.Expect(slices.Max(durations)).To(Equal(952 * time.Second))
	}
	g.Expect(createDurations(1, seeded(1))).To(ConsistOf(302 * time.Second))
}

func TestTheSeedOrdersAllCreatesButTheSlowest(t *testing.T) {
	g := NewWithT(t)
	one, other := createDurations(1000, seeded(1)), createDurations(1000, seeded(2))
	g.Expect(createDurations(1000, seeded(1))).To(Equal(one))
	g.Expect(other).NotTo(Equal(one))
	g.Expect(slices.Sorted(slices.Values(other))).To(Equal(slices.Sorted(slices.Values(one))))
	g.Expect(slices.Min(one[:10])).To(BeNumerically(">", slices.Max(one[10:])))
}

func TestNoClusterIsSampledTwiceInARound(t *testing.T) {
	g := NewWithT(t)
	picked := rounds([]string{"a", "b", "c"}, 7, seeded(1))
	g.Expect(picked).To(HaveExactElements(ConsistOf("a", "b", "c"), ConsistOf("a", "b", "c"), HaveLen(1)))
}

func TestALatencyEndsAtTheFirstAcceptedUpdateOfTheResourceItself(t *testing.T) {
	g := NewWithT(t)
	const id = "/subscriptions/s/resourceGroups/g/providers/Microsoft.ContainerService/managedClusters/c"
	start := time.Now().Add(-time.Hour)
	var log []azuresim.Request
	for i, request := range []azuresim.Request{
		{Method: http.MethodPut, URL: id, Status: 200}, // before the change
		{Method: http.MethodGet, URL: id, Status: 200},
		{Method: http.MethodPut, URL: id + "/agentPools/p", Status: 200},
		{Method: http.MethodPut, URL: id, Status: 409},
		{Method: http.MethodPatch, URL: strings.ToUpper(id) + "?api-version=1", Status: 200},
		{Method: http.MethodGet, URL: id + "/agentPools?api-version=1", Status: 200},
	} {
		request.Time = start.Add(time.Duration(i-1) * time.Second)
		log = append(log, request)
	}
	g.Expect(timeToUpdate(log, id, start)).To(Equal(3 * time.Second))
	g.Expect(timeToUpdate(log, id+"/agentPools/p", start)).To(Equal(time.Second))
	g.Expect(timeToUpdate(log, id+"2", start)).Error().To(HaveOccurred())
	g.Expect(between(log, start, start.Add(2*time.Second))).To(Equal(log[1:3]))
	g.Expect(perCluster(log, 2)).To(Equal(map[string]float64{
		"PUT managedclusters": 1, "PATCH managedclusters": 0.5, "GET managedclusters": 0.5, "PUT agentpools": 0.5, "LIST agentpools": 0.5,
	}))
}

func TestAPoolLagsBehindWhicheverCreateMadeIt(t *testing.T) {
	g := NewWithT(t)
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	controlPlanes, pools := newTracker().lags([]*cluster{{
		controlPlane: part{createdAt: at(100), usableAt: at(103)}, kubeconfigAt: at(104),
		pools: []part{{usableAt: at(106)}, {createdAt: at(120), usableAt: at(121)}},
	}})
	g.Expect(controlPlanes).To(ConsistOf(4 * time.Second))
	g.Expect(pools).To(ConsistOf(6*time.Second, time.Second))
}

func TestAClusterThatWasOnlyPartlySubmittedCanBeGone(t *testing.T) {
	g := NewWithT(t)
	tracker := newTracker()
	c := tracker.add(&cluster{name: "wide", nodes: []int{1, 1}})
	pool := &infrav1.AzureManagedMachinePool{ObjectMeta: c.meta("-pool0")}
	tracker.see(pool, false)
	g.Expect(c.gone()).To(BeFalse())
	tracker.see(pool, true)
	g.Expect(c.gone()).To(BeTrue())
}

func TestTheReportTellsMetFromMissedAndUnmeasured(t *testing.T) {
	g := NewWithT(t)
	var out strings.Builder
	r := newReport(&out)
	for key, value := range map[string]float64{"idleCallsPerClusterHour": 3, "baselineCallsPerClusterHour": 14, "throttled": 1, "rssAfterSoakMiB": 90} {
		r.set(key, value)
	}
	r.printTable()
	for _, row := range []string{`3 +at most 3 +met`, `5 times under .* MISSED`, `throttled +1 +0 +MISSED`, `idleWrites +- +0 +not measured`, `90 +flat.* not measured`} {
		g.Expect(out.String()).To(MatchRegexp(row))
	}

	path := filepath.Join(t.TempDir(), "new", "bench.json")
	g.Expect(r.write(path)).To(Succeed())
	data, err := os.ReadFile(path)
	g.Expect(err).NotTo(HaveOccurred())
	var written map[string]any
	g.Expect(json.Unmarshal(data, &written)).To(Succeed())
	g.Expect(written).To(And(HaveKeyWithValue("throttled", 1.0), Not(HaveKey("idleWrites")), HaveKeyWithValue("missedTargets", HaveLen(2))))
}

func TestBadFlagsAreRefusedByName(t *testing.T) {
	g := NewWithT(t)
	for _, arg := range []string{"--clusters=0", "--clusters=1000000", "--samples=1", "--phases=sleep", "--phases=drift", "--create-scale=NaN", "--hour=1ms"} {
		name, _, _ := strings.Cut(arg, "=")
		_, err := parse([]string{arg})
		g.Expect(err).To(MatchError(ContainSubstring(name)))
	}
	g.Expect(parse([]string{"--phases=large"})).NotTo(BeZero())
}
