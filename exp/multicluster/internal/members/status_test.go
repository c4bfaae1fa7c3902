package members

import (
	"errors"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
)

func TestAFailuresMessageChangesOnlyWithItsKind(t *testing.T) {
	g := NewWithT(t)
	f := workerResults{changed: func() {}, failures: map[types.NamespacedName]error{}}
	for _, step := range []struct {
		err  error
		want string
	}{
		{errors.New("first refusal"), "shop/web: first refusal"},
		{errors.New("second refusal"), "shop/web: first refusal"},
		{errNameTaken, "shop/web: " + errNameTaken.Error()},
		{errors.New("third refusal"), "shop/web: third refusal"},
		{nil, ""},
	} {
		f.setFailure(types.NamespacedName{Namespace: "shop", Name: "web"}, step.err)
		message, _ := f.summary()
		g.Expect(message).To(Equal(step.want))
	}
}
