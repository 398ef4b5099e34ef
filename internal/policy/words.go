package policy

import (
	"fmt"
	"strings"
	"time"
)

// span words a duration as the policy file would: "10m", not "10m0s".
func span(d time.Duration) string {
	s := d.Round(time.Second).String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}

func clock(t time.Time) string { return t.UTC().Format("15:04:05 UTC") }

// count words a number of things: "1 node", "2 nodes".
func count(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

const roamingJobs = "the jobs of a reservation with FLEX or ANY_NODES can pass through a fence"
