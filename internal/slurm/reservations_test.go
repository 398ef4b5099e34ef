package slurm

import (
	"strings"
	"testing"
)

func TestReservationsWhoseJobsPassFencesAreMarked(t *testing.T) {
	m := New("", 0).newMark()
	at := strings.Replace(strings.TrimPrefix(m.timeFormat(), "SLURM_TIME_FORMAT="), "%s", "1800000000", 1)
	for flags, want := range map[string]bool{
		"OVERLAP,SPEC_NODES,FLEX": true, "OVERLAP,ANY_NODES": true, "MAINT,FLEX": true, "FLEX": false, "OVERLAP,SPEC_NODES": false,
	} {
		text := "ReservationName=r StartTime=" + at + " EndTime=" + at + " Duration=01:00:00\n   Nodes=a-1 Flags=" + flags + "\n   Users=root State=ACTIVE\n\n"
		if all, err := parseReservations(text, m); err != nil || all[0].Roams != want {
			t.Errorf("flags %s: %+v, %v", flags, all, err)
		}
	}
}
