package azure_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/capaks/cluster-api-provider-aks/azure"
)

func TestEveryStateButTheFinalOnesCountsAsRunning(t *testing.T) {
	g := NewWithT(t)
	for _, c := range []struct {
		shown             string
		want              azure.State
		running, deleting bool
	}{
		{shown: "", want: azure.Succeeded},
		{shown: "succeeded", want: azure.Succeeded},
		{shown: "FAILED", want: azure.Failed},
		{shown: "Canceled", want: azure.Canceled},
		{shown: "SomethingNew", want: "SomethingNew", running: true},
		{shown: "Deleting", want: "Deleting", running: true, deleting: true},
		{shown: "Leaving", want: "Leaving", running: true, deleting: true},
	} {
		state := azure.StateOf(&c.shown)
		g.Expect(state).To(Equal(c.want))
		g.Expect(state.Running()).To(Equal(c.running), c.shown)
		g.Expect(state.Deleting()).To(Equal(c.deleting), c.shown)
	}
}
