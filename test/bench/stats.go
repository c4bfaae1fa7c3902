package main

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// What a cluster's create took in recorded Azure traffic.
const (
	shortestCreate = 166 * time.Second
	medianCreate   = 302 * time.Second
	longestCreate  = 952 * time.Second
)

// percentile is the smallest of the samples that p percent of them do not exceed. There must be one.
func percentile(samples []time.Duration, p int) time.Duration {
	rank := (len(samples)*p + 99) / 100
	return slices.Sorted(slices.Values(samples))[max(rank, 1)-1]
}

// createDurations returns evenly spaced quantiles of a distribution that is log-normal on each side of the recorded
// median and ends at the recorded extremes. They are shuffled, except that the slowest hundredth comes first,
// which keeps a run from waiting for a slow create that began late.
func createDurations(n int, random *rand.Rand) []time.Duration {
	score := func(i int) float64 { return math.Erfinv(float64(n-1-2*i) / float64(n)) }
	durations := make([]time.Duration, n)
	for i := range durations {
		extreme, distance := longestCreate, 0.0
		if score(i) < 0 {
			extreme = shortestCreate
		}
		if n > 1 {
			distance = math.Abs(score(i)) / score(0)
		}
		durations[i] = scale(medianCreate, math.Pow(extreme.Seconds()/medianCreate.Seconds(), distance)).Round(time.Millisecond)
	}
	rest := durations[n/100:]
	random.Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
	return durations
}

func scale(d time.Duration, factor float64) time.Duration { return time.Duration(float64(d) * factor) }

// rounds picks n times among the items, in rounds. None is picked twice in a round, and only the last round leaves any out.
func rounds[T any](items []T, n int, random *rand.Rand) [][]T {
	var all [][]T
	for ; n > 0; n -= len(items) {
		round := slices.Clone(items)
		random.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
		all = append(all, round[:min(n, len(round))])
	}
	return all
}
