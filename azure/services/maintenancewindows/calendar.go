package maintenancewindows

import (
	"cmp"
	"slices"
	"time"

	infrav1 "github.com/capaks/cluster-api-provider-aks/api/v1beta1"
)

// calendar works out the days on which a window opens. That is needed because Azure refuses a start date that has
// begun, while a schedule with an interval counts from that date. The calendar assumes that a window first opens on the
// earliest matching day from its start date, and then after each interval. Every day here is a midnight in UTC.
type calendar struct {
	schedule infrav1.MaintenanceSchedule
	// today is the latest day that has begun, in UTC or in the window's time zone.
	today time.Time
	// zonesAgree is set while the date is the same in both time zones.
	zonesAgree bool
}

func newCalendar(window infrav1.MaintenanceWindow, now time.Time) calendar {
	zone, _ := time.Parse("-07:00", window.UTCOffset) // An empty offset gives UTC.
	inUTC, local := now.UTC().Format(time.DateOnly), now.In(zone.Location()).Format(time.DateOnly)
	today, _ := time.Parse(time.DateOnly, max(inUTC, local))
	return calendar{schedule: window.Schedule, today: today, zonesAgree: inUTC == local}
}

// begun parses a date, and reports whether Azure would refuse it as past.
func (c calendar) begun(date string) (time.Time, bool) {
	day, err := time.Parse(time.DateOnly, date)
	return day, err == nil && !day.After(c.today)
}

// settles reports whether the start date can be left out of the comparison. It can if it is in the past, and the date
// that Azure shows, if any, opens the window on the same days from now on.
func (c calendar) settles(declared, shown string) bool {
	start, begun := c.begun(cmp.Or(declared, shown))
	other, err := time.Parse(time.DateOnly, shown)
	tomorrow := c.today.AddDate(0, 0, 1)
	return begun && (err != nil || c.opening(start, tomorrow).Equal(c.opening(other, tomorrow)))
}

// sendable returns a start date that Azure accepts and that opens the window on the same days as the given one. It
// returns "" if no date is needed, and Azure then counts from today.
func (c calendar) sendable(date string) string {
	start, begun := c.begun(date)
	if !begun {
		return date
	}
	if c.interval() == 1 || c.zonesAgree && c.opening(start, c.today).Equal(c.today) {
		return ""
	}
	tomorrow := c.today.AddDate(0, 0, 1)
	next := c.opening(start, tomorrow)
	// A date that is whole intervals later gives the same days however Azure counts, but it may skip the next opening.
	later := start
	for n := 1; later.Before(tomorrow); n++ {
		later = c.advance(start, n)
	}
	if !c.opening(later, tomorrow).Equal(next) {
		later = next
	}
	return later.Format(time.DateOnly)
}

// opening returns the first day, from a given one on, on which a window with that start date opens.
func (c calendar) opening(start, from time.Time) time.Time {
	day := c.firstMatch(start)
	for day.Before(from) {
		if c.isMonthly() {
			day = day.AddDate(0, 0, 1-day.Day())
		}
		day = c.firstMatch(c.advance(day, 1))
	}
	return day
}

func (c calendar) isMonthly() bool {
	return c.schedule.AbsoluteMonthly != nil || c.schedule.RelativeMonthly != nil
}

// interval returns the schedule's interval in its own unit: days, weeks or months.
func (c calendar) interval() int {
	var interval int32
	s := c.schedule
	switch {
	case s.AbsoluteMonthly != nil:
		interval = s.AbsoluteMonthly.IntervalMonths
	case s.RelativeMonthly != nil:
		interval = s.RelativeMonthly.IntervalMonths
	case s.Weekly != nil:
		interval = s.Weekly.IntervalWeeks
	case s.Daily != nil:
		interval = s.Daily.IntervalDays
	}
	return max(int(interval), 1)
}

func (c calendar) advance(day time.Time, intervals int) time.Time {
	n := intervals * c.interval()
	switch {
	case c.isMonthly():
		return day.AddDate(0, n, 0)
	case c.schedule.Weekly != nil:
		return day.AddDate(0, 0, 7*n)
	default:
		return day.AddDate(0, 0, n)
	}
}

// firstMatch returns the earliest day, from a given one on, that the schedule names. Every valid schedule names one
// within two months. An invalid one is left for Azure to refuse.
func (c calendar) firstMatch(from time.Time) time.Time {
	for day := from; day.Before(from.AddDate(0, 2, 0)); day = day.AddDate(0, 0, 1) {
		if c.matches(day) {
			return day
		}
	}
	return from
}

func (c calendar) matches(day time.Time) bool {
	lastOfMonth := time.Date(day.Year(), day.Month()+1, 0, 0, 0, 0, 0, time.UTC).Day()
	weekday := infrav1.Weekday(day.Weekday().String())
	s := c.schedule
	switch {
	case s.AbsoluteMonthly != nil:
		return day.Day() == min(int(s.AbsoluteMonthly.DayOfMonth), lastOfMonth)
	case s.RelativeMonthly != nil && s.RelativeMonthly.WeekIndex == "Last":
		return weekday == s.RelativeMonthly.DayOfWeek && day.Day()+7 > lastOfMonth
	case s.RelativeMonthly != nil:
		return weekday == s.RelativeMonthly.DayOfWeek &&
			(day.Day()-1)/7 == slices.Index([]string{"First", "Second", "Third", "Fourth"}, s.RelativeMonthly.WeekIndex)
	case s.Weekly != nil:
		return weekday == s.Weekly.DayOfWeek
	default:
		return true
	}
}
