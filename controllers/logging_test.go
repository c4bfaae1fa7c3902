package controllers

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/test/azuresim"
)

func TestEachWriteLogsOneRecord(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	writes := w.writes()
	w.addDemo()
	w.settle()
	w.azure.AddFault(azuresim.Fault{Method: http.MethodPut, Times: 1, Status: http.StatusInternalServerError})
	w.scaleTo("user", 3)
	w.settle()
	edit(w, name, func(cp *controlPlane) {
		cp.Spec.AddonProfiles = []infrav1.AddonProfile{{Name: "azurepolicy", Enabled: true, Config: map[string]string{"key": "not-for-the-log"}}}
	})
	w.settle()
	w.changeSpec(`additionalTags: {team: blue}`, patchDemoGroup, patchDemoNetwork, patchDemoCluster)
	w.deleteDemo()

	records := slices.DeleteFunc(slices.Clone(w.logs), func(line string) bool { return !strings.Contains(line, "Wrote to Azure") })
	w.Expect(records).To(HaveLen(len(writes())))
	w.Expect(records).To(HaveEach(And(
		ContainSubstring(`"object"="`+w.namespace+"/"), MatchRegexp(`"generation"=[1-9]`), MatchRegexp(`"identity"="[^"]*`+identityName),
		MatchRegexp(`"correlationID"="[0-9a-f-]{36}"`), Not(ContainSubstring("not-for-the-log")))))
	w.Expect(records).To(ContainElements(ContainSubstring("properties.count: 2 -> 3"), ContainSubstring("config.key: (redacted)")))
}
