package controllers

import (
	"net/http"
	"testing"

	. "github.com/onsi/gomega"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
	"github.com/capaks/cluster-api-provider-aks/azure/drift"
)

const (
	weekly    = `{name: default, startTime: "02:00", durationHours: 4, schedule: {weekly: {intervalWeeks: 1, dayOfWeek: Sunday}}}`
	putWindow = "PUT maintenanceConfigurations/default"
)

func TestMaintenanceWindowsFollowTheSpecAndOthersAreLeftAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addSmallDemo()
	w.settle()
	w.Expect(w.azure.Requests()).NotTo(ContainElement(HaveField("URL", ContainSubstring("maintenance"))))
	ours, theirs := w.clusterID()+"/maintenanceConfigurations/default", w.clusterID()+"/maintenanceConfigurations/"+infrav1.MaintenanceWindowNodeOS
	for _, id := range []string{ours, theirs} {
		w.actInAzure(http.MethodPut, id, yamlDocument(w, `properties: {timeInWeek: [{day: Monday, hourSlots: [1]}]}`))
	}

	w.changeSpec(`maintenanceWindows: [{name: default, startTime: "01:00", durationHours: 5, utcOffset: "+01:00", schedule: {weekly: {intervalWeeks: 1, dayOfWeek: Monday}},
		notAllowedDates: [{start: "2123-01-01", end: "2123-01-02"}]}]`, putWindow)
	w.changeSpec(`maintenanceWindows: [`+weekly+`]`, putWindow)
	w.Expect(drift.Get(w.lastBodySent(), "properties", "maintenanceWindow")).NotTo(HaveKey("startDate"))
	w.expectInAzure(ours, `properties: {timeInWeek: null, maintenanceWindow: {utcOffset: "+00:00", notAllowedDates: null, schedule: {daily: null, weekly: {dayOfWeek: Sunday}}}}`)

	writes := w.writes()
	w.setInAzure(ours, "properties.maintenanceWindow.durationHours", 8)
	w.resettle()
	w.expectRest()
	w.Expect(writes()).To(Equal([]string{putWindow}))

	w.changeSpec(`maintenanceWindows: null`, "DELETE maintenanceConfigurations/default")
	w.Expect(w.azure.ResourceIDs()).To(ContainElement(theirs))
}
