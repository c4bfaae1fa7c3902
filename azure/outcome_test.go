package azure_test

import (
	"errors"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/capaks/cluster-api-provider-aks/azure"
)

func TestSplitErrorsUndoesJoinsAndKeepsWrappers(t *testing.T) {
	a, b, c := errors.New("a"), errors.New("b"), errors.New("c")
	wrapped := fmt.Errorf("context: %w", errors.Join(a, b))
	for name, row := range map[string]struct {
		err  error
		want []error
	}{
		"no error":       {nil, nil},
		"one error":      {a, []error{a}},
		"nested joins":   {errors.Join(a, nil, errors.Join(b, c)), []error{a, b, c}},
		"a wrapped join": {errors.Join(wrapped, c), []error{wrapped, c}},
	} {
		NewWithT(t).Expect(azure.SplitErrors(row.err)).To(Equal(row.want), name)
	}
}
