package config

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// scheduled returns a group with max = 64 and windows in Berlin's time.
func scheduled(t testing.TB, own string, windows ...string) *Group {
	t.Helper()
	text := minimal + own + "\n"
	for _, w := range windows {
		text += "[[group.spot.schedule]]\ntimezone = 'Europe/Berlin'\n" + strings.ReplaceAll(w, "; ", "\n") + "\n"
	}
	return &mustParse(t, text).Groups[0]
}

func at(t testing.TB, text string) time.Time {
	t.Helper()
	when, err := time.Parse("2006-01-02 15:04 -07", text)
	if err != nil {
		t.Fatal(err)
	}
	return when
}

func TestWindowOpensAndClosesOnce(t *testing.T) {
	for _, c := range []struct{ name, window, opens, closes string }{
		{"winter", "days = 'mon'; from = '8:00'; to = '18:00'", "2027-01-04 08:00 +01", "2027-01-04 18:00 +01"},
		{"summer", "days = 'mon'; from = '8:00'; to = '18:00'", "2027-07-05 08:00 +02", "2027-07-05 18:00 +02"},
		{"across midnight", "days = 'sun'; from = '22:00'; to = '6:00'", "2027-01-03 22:00 +01", "2027-01-04 06:00 +01"},
		{"to 24:00", "days = 'fri'; from = '22:00'; to = '24:00'", "2027-01-08 22:00 +01", "2027-01-09 00:00 +01"},
		{"to 00:00", "days = 'fri'; from = '22:00'; to = '00:00'", "2027-01-08 22:00 +01", "2027-01-09 00:00 +01"},
		{"wrapping days", "days = 'sat-mon'", "2027-01-02 00:00 +01", "2027-01-05 00:00 +01"},
		{"dates over a leap year's end", "dates = '2028-12-30..2029-01-01'", "2028-12-30 00:00 +01", "2029-01-02 00:00 +01"},
		{"23-hour day", "days = 'sun'", "2027-03-28 00:00 +01", "2027-03-29 00:00 +02"},
		{"25-hour day", "days = 'sun'", "2027-10-31 00:00 +02", "2027-11-01 00:00 +01"},
		{"skipped from", "days = 'sun'; from = '2:30'; to = '4:00'", "2027-03-28 03:00 +02", "2027-03-28 04:00 +02"},
		{"just after the jump", "days = 'sun'; from = '3:05'; to = '4:00'", "2027-03-28 03:05 +02", "2027-03-28 04:00 +02"},
		{"repeated from", "days = 'sun'; from = '2:30'; to = '4:00'", "2027-10-31 02:30 +02", "2027-10-31 04:00 +01"},
		{"repeated to", "days = 'sun'; from = '1:00'; to = '2:30'", "2027-10-31 01:00 +02", "2027-10-31 02:30 +02"},
	} {
		g := scheduled(t, "", c.window+"; warm = 4; idle_after = '1h'")
		opens, closes := at(t, c.opens), at(t, c.closes)
		const lead = 10 * time.Minute
		for now := opens.Add(-2 * day); now.Before(closes.Add(2 * day)); now = now.Add(time.Minute) {
			open := !now.Before(opens) && now.Before(closes)
			warm := !now.Before(opens.Add(-lead)) && now.Before(closes)
			if got, label := g.At(now, lead); (got.IdleAfter != 0) != open || (got.Warm == 4) != warm || (label != "") != warm {
				t.Errorf("%s: at %v: idle_after %v, warm %d, window %q", c.name, now, got.IdleAfter, got.Warm, label)
				break
			}
		}
	}
}

func TestOverrides(t *testing.T) {
	const work = "days = 'mon-fri'; from = '8:00'; to = '18:00'; "
	for _, c := range []struct {
		name, own string
		windows   []string
		clock     string // on Monday 2027-01-04, with a lead of 10 minutes
		want      string // min, base_max, max, warm, mode, window
	}{
		{"min lifts base_max", "base_max = 2", []string{work + "min = 8"}, "09:00", "8 8 64 0 on mon-fri 08:00-18:00"},
		{"max lowers the rest", "warm = 9", []string{work + "max = 4"}, "09:00", "0 4 4 4 on mon-fri 08:00-18:00"},
		{"later max wins", "", []string{work + "min = 8", "max = 4"}, "09:00", "4 4 4 0 on mon-sun"},
		{"later min wins", "", []string{"max = 4", work + "min = 8"}, "09:00", "8 8 8 0 on mon-fri 08:00-18:00"},
		{"lead takes the max it needs", "", []string{"max = 2", work + "warm = 6; max = 30"}, "07:55", "0 6 6 6 on mon-fri 08:00-18:00"},
		{"nothing is lowered early", "warm = 5", []string{work + "warm = 1; max = 2; mode = 'grow-only'"}, "07:55", "0 64 64 5 on "},
		{"no lead on a holiday", "", []string{work + "warm = 4", "dates = 2027-01-04; warm = 0"}, "07:55", "0 64 64 0 on 2027-01-04"},
		{"no lead into off", "", []string{work + "min = 4; mode = 'off'"}, "07:55", "0 64 64 0 on "},
		{"lead to a window shorter than it", "", []string{"from = '8:00'; to = '8:01'; min = 3"}, "07:55", "3 64 64 0 on mon-sun 08:00-08:01"},
		{"grow-only to on", "mode = 'grow-only'", []string{"mode = 'on'"}, "09:00", "0 64 64 0 on mon-sun"},
		{"observe stays", "mode = 'observe'", []string{"mode = 'on'"}, "09:00", "0 64 64 0 observe mon-sun"},
		{"off stays", "mode = 'off'", []string{"mode = 'grow-only'"}, "09:00", "0 64 64 0 off mon-sun"},
		{"observe to off", "mode = 'observe'", []string{"mode = 'off'"}, "09:00", "0 64 64 0 off mon-sun"},
	} {
		g, window := scheduled(t, c.own, c.windows...).At(at(t, "2027-01-04 "+c.clock+" +01"), 10*time.Minute)
		if got := fmt.Sprintf("%d %d %d %d %s %s", g.Min, g.BaseMax, g.Max, g.Warm, g.Mode, window); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestWindowsKeepTheBoundaries(t *testing.T) {
	start := at(t, "2027-03-25 00:00 +01")
	rapid.Check(t, func(r *rapid.T) {
		draw := func(least, most int) int { return rapid.IntRange(least, most).Draw(r, "n") }
		floor := draw(1, 8)
		windows := make([]string, draw(1, 5))
		for i := range windows {
			windows[i] = fmt.Sprintf("days = '%s-%s'; from = '%d:00'; to = '%d:30'; %s = %d", dayNames[draw(0, 6)], dayNames[draw(0, 6)],
				draw(0, 23), draw(0, 23), []string{"min", "max", "warm"}[draw(0, 2)], draw(floor, 64))
		}
		own := scheduled(t, fmt.Sprintf("min = %d\nbase_max = %d\nwarm = %d", floor, draw(floor, 64), draw(0, 64)), windows...)
		for now := start; now.Before(start.Add(7 * day)); now = now.Add(53 * time.Minute) {
			g, _ := own.At(now, time.Hour)
			if g.Min < floor || g.Min > g.BaseMax || g.BaseMax > g.Max || g.Warm > g.Max || g.Max > 64 {
				r.Fatalf("at %v: %+v", now, g)
			}
		}
	})
}

func workingWeek(t testing.TB) *Group {
	return scheduled(t, "", "days = 'mon-fri'; from = '8:00'; to = '18:00'; warm = 4", "dates = '2027-12-24..2027-12-31'; warm = 0")
}

func TestAtDoesNotAllocate(t *testing.T) {
	g, now := workingWeek(t), at(t, "2027-01-04 07:55 +01")
	if n := testing.AllocsPerRun(10, func() { g.At(now, time.Hour) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkAt(b *testing.B) {
	g, start := workingWeek(b), at(b, "2027-01-04 00:00 +01")
	for i := 0; b.Loop(); i++ {
		g.At(start.Add(time.Duration(i%500_000)*time.Minute), 5*time.Minute)
	}
}
