// Package e2e tests the provider as its users meet it: installed by clusterctl in a sandbox, and driven through the
// Kubernetes API. The tests need the build tag e2e; `make test-e2e` runs them.
//
// All tests share one sandbox, and each has a namespace and a resource group of its own. A test calls t.Parallel
// unless it stops the manager or reads something that every cluster moves, such as a metric. Go runs those first
// and alone, and each must delete its cluster before it ends.
package e2e
