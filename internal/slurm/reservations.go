package slurm

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"scalerd/internal/cluster"
)

type reservation struct {
	cluster.Reservation
	hosts string
}

func (c *Client) reservations(ctx context.Context, m mark) ([]reservation, error) {
	show := scontrol("--all", "show", "reservations")
	show.env = []string{m.timeFormat()}
	return ask(ctx, c, show, func(text string) ([]reservation, error) { return parseReservations(text, m) })
}

// parseReservations knows a record's first line by the marks on its times,
// which a Comment can't imitate. The Comment follows every field that is read.
func parseReservations(text string, m mark) ([]reservation, error) {
	if strings.HasPrefix(text, "No reservations in the system") {
		return nil, nil
	}
	if !strings.HasPrefix(text, "ReservationName=") || !strings.HasSuffix(text, "\n\n") {
		return nil, errCut
	}
	var all []reservation
	var head [2]string
	for {
		var ok bool
		if text, ok = m.cut(text, head[:]); !ok {
			break
		}
		name, start, _ := cutLast(head[0], " StartTime=")
		_, name, _ = cutLast("\n"+name, "\nReservationName=")
		var v values
		state := valueOf(text, " State=")
		flags := list(valueOf(text, " Flags="))
		has := func(flag string) bool { return slices.Contains(flags, flag) }
		all = append(all, reservation{
			Reservation: cluster.Reservation{
				Name:        name,
				Start:       v.time(start),
				End:         v.time(strings.TrimPrefix(head[1], " EndTime=")),
				Active:      state == "ACTIVE",
				Maintenance: has("MAINT"),
				Roams:       (has("FLEX") || has("ANY_NODES")) && (has("OVERLAP") || has("MAINT")),
			},
			hosts: valueOf(text, " Nodes="),
		})
		if state != "ACTIVE" && state != "INACTIVE" {
			v.fail("a state", state)
		}
		if v.err != nil {
			return nil, fmt.Errorf("reservation number %d: %w", len(all), v.err) // its name is often a user's
		}
	}
	if len(all) == 0 {
		return nil, errCut
	}
	return all, nil
}

func cutLast(text, separator string) (before, after string, found bool) {
	i := strings.LastIndex(text, separator)
	if i < 0 {
		return text, "", false
	}
	return text[:i], text[i+len(separator):], true
}

// Fences returns the names of scalerd's reservations. It makes one call, so it
// works when the rest of a read doesn't.
func (c *Client) Fences(ctx context.Context) ([]string, error) {
	all, err := c.reservations(ctx, c.newMark())
	var names []string
	for _, r := range all {
		if cluster.IsFence(r.Name) {
			names = append(names, r.Name)
		}
	}
	return names, err
}
