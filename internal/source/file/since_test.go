package file

import (
	"slices"
	"testing"
	"time"
)

func TestASkipPassesOverNoWantedDate(t *testing.T) {
	for _, first := range []time.Time{time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(2026, 10, 10, 8, 0, 0, 0, time.UTC)} {
		var names []string
		wanted := map[string]bool{}
		for day := -400; day < 400; day++ {
			date := first.AddDate(0, 0, day)
			for _, spelling := range spellings {
				name := "in/p_" + date.Format(spelling.layout)
				names, wanted[name] = append(names, name), day >= 0
			}
		}
		slices.Sort(names)
		skip, after, unwanted := Since{Date: first}.skip("in/", "p_{date}"), "", 0
		for _, name := range names {
			switch {
			case name <= after && wanted[name]:
				t.Fatalf("from %s on, %s is passed over", first, name)
			case name <= after:
				continue
			case !wanted[name]:
				unwanted++
			}
			after = skip(name)
		}
		if unwanted > 2*len(spellings) {
			t.Errorf("from %s on, %d earlier dates are listed", first, unwanted)
		}
	}
	for _, name := range []string{"*_{date}.csv", "*"} {
		if (Since{Date: time.Now()}).skip("in/", name) != nil {
			t.Errorf("%s does not sort by date, but has a skip", name)
		}
	}
}
