package fleet_test

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"

	"scalerd/internal/fleet"
	"scalerd/internal/fleet/fleettest"
	"scalerd/internal/fleet/standin"
)

// trial is one clause of the contract, put to one subject.
type trial struct {
	fleettest.Driver
	subject
}

func begin(t *testing.T, name string) trial {
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
	c := trial{fleettest.Driver{T: t, Group: cpu}, subjects[name](t)}
	c.restart()
	return c
}

func (c *trial) restart() {
	var err error
	c.Provider, err = c.connect()
	c.Must(err)
}

// raise is an update of both limits that every subject takes.
func (c trial) raise() fleet.Update {
	return c.Change(c.Read().Range.Fit(fleet.Limits{Floor: 2, Ceiling: 12}), 2)
}

func (c trial) awaitLimits(want fleet.Limits) {
	c.Helper()
	c.Await(func(g fleet.Group) bool { return g.Status == fleet.Ready && g.Limits == want })
}

func (c trial) wantWrites(want int) {
	c.Helper()
	if got := c.writes(); got != want {
		c.Errorf("%d writes were sent, want %d", got, want)
	}
}

func always(trial) bool      { return true }
func takesTime(c trial) bool { return c.hold != nil }
func failsLate(c trial) bool { return c.failNext != nil }

func launches(c trial) bool {
	_, is := c.Provider.(fleet.Launcher)
	return is
}

var contract = []struct {
	clause  string
	applies func(trial) bool
	check   func(trial)
}{
	{"a missing group fails alone", always, missingGroupFailsAlone},
	{"limits go up and down, in that group only", always, limitsGoUpAndDown},
	{"a stale update is dropped", always, staleUpdateIsDropped},
	{"impossible limits are refused", always, impossibleLimitsAreRefused},
	{"a failed read is not an empty group, and stops a write", always, failedReadStopsAWrite},
	{"a refused write has its kind, and is sent once", always, refusedWriteHasItsKind},
	{"a lost reply is no refusal, and its repeat adds nothing", always, lostReplyIsNoRefusal},
	{"a cancelled call writes nothing", always, cancelledCallWritesNothing},
	{"an update in flight shows, even after a restart, and bars another", takesTime, updateInFlightShows},
	{"a failed update shows its cause, and another may follow", failsLate, failedUpdateShowsItsCause},
	{"only the chosen instance ends, and only once", launches, onlyTheChosenInstanceEnds},
	{"the service is never left to pick a victim", launches, serviceNeverPicksAVictim},
	{"another group's instance is left alone", launches, othersInstanceIsLeftAlone},
	{"a group has a price", launches, groupHasAPrice},
}

func TestContract(t *testing.T) {
	for _, name := range slices.Sorted(maps.Keys(subjects)) {
		t.Run(name, func(t *testing.T) {
			probe := begin(t, name)
			for _, term := range contract {
				if !term.applies(probe) {
					continue
				}
				t.Run(term.clause, func(t *testing.T) {
					c := begin(t, name)
					if term.check(c); c.victims != nil && len(c.victims()) > 0 {
						t.Errorf("the service ended %v", c.victims())
					}
				})
			}
		})
	}
}

func missingGroupFailsAlone(c trial) {
	f, err := c.Provider.Read(c.Context(), []string{cpu, "missing", other})
	c.Must(err)
	c.Refused(f.Groups["missing"].Err, fleet.NotFound)
	for _, name := range []string{cpu, other} {
		if g := f.Groups[name]; g.Err != nil || g.Status != fleet.Ready || g.Limits != g.Range.Fit(upToEight) || g.Size != 0 {
			c.Errorf("%s: %+v", name, g)
		}
	}
	if fleet.FaultOf(c.Send(fleet.Update{Group: "missing", From: upToEight, To: fleet.Limits{Ceiling: 10}, Token: "12345678"})) != fleet.NotFound {
		c.Error("an update of a missing group isn't refused as such")
	}
}

func limitsGoUpAndDown(c trial) {
	up := c.raise()
	for _, i := range c.Set(up.To, 2).Instances {
		c.Set(fleet.Limits{Ceiling: up.To.Ceiling}, c.Read().Size)
		c.Must(c.Terminate(i.ID))
	}
	c.Await(func(g fleet.Group) bool { return len(g.Instances) == 0 && g.Range.Fit(up.From) == up.From })
	c.Set(up.From, 0)
	if c.Group = other; c.Read().Limits != upToEight {
		c.Errorf("the other group is now %+v", c.Read())
	}
}

func staleUpdateIsDropped(c trial) {
	u := c.raise()
	u.From.Ceiling -= 2
	c.Refused(c.Send(u), fleet.Changed)
	c.wantWrites(0)
}

func impossibleLimitsAreRefused(c trial) {
	before := c.Read().Limits
	for _, to := range []fleet.Limits{{Floor: 6, Ceiling: 4}, {Floor: -2, Ceiling: before.Ceiling}} {
		c.Refused(c.Send(c.Change(to, 0)), fleet.Invalid)
	}
	c.awaitLimits(before)
}

var faultOf = map[standin.Trouble]fleet.Fault{standin.Denied: fleet.Denied, standin.Throttled: fleet.Throttled}

func failedReadStopsAWrite(c trial) {
	u := c.raise()
	for _, trouble := range []standin.Trouble{standin.Denied, standin.Throttled, standin.Nonsense} {
		clearTrouble := c.troubleReads(trouble)
		if g := c.Try(); g.Err == nil || fleet.FaultOf(g.Err) != faultOf[trouble] {
			c.Errorf("trouble %d: read %+v", trouble, g)
		}
		if err := c.Send(u); fleet.FaultOf(err) == "" {
			c.Errorf("trouble %d: the update gave %v, which is no refusal", trouble, err)
		}
		clearTrouble()
	}
	c.wantWrites(0)
}

func refusedWriteHasItsKind(c trial) {
	c.Setenv("AWS_MAX_ATTEMPTS", "3")
	c.restart()
	u := c.raise()
	for trouble, fault := range faultOf {
		clearTrouble := c.troubleWrites(trouble)
		c.Refused(c.Send(u), fault)
		clearTrouble()
	}
	c.wantWrites(len(faultOf))
	if g := c.Read(); g.Limits != u.From || g.Size != 0 {
		c.Errorf("after refusals: %+v", g)
	}
}

func lostReplyIsNoRefusal(c trial) {
	u := c.raise()
	clearTrouble := c.troubleWrites(standin.LostReply)
	if err := c.Send(u); err == nil || fleet.FaultOf(err) != "" {
		c.Fatalf("got %v", err)
	}
	clearTrouble()
	c.awaitLimits(u.To)
	if err := c.Send(u); err != nil {
		c.Refused(err, fleet.Changed)
	}
	c.wantWrites(1)
	if g := c.Read(); g.Limits != u.To || launches(c) && g.Size != 2 {
		c.Errorf("after the repeat: %+v", g)
	}
}

func cancelledCallWritesNothing(c trial) {
	ctx, cancel := context.WithCancel(c.Context())
	cancel()
	c.Refused(c.Provider.Update(ctx, c.raise()), fleet.Unsent)
	c.wantWrites(0)
}

func updateInFlightShows(c trial) {
	u, release := c.raise(), c.hold()
	c.Must(c.Send(u))
	if g := c.Read(); g.Status != fleet.Updating || g.Limits != u.From {
		c.Errorf("in flight: %+v", g)
	}
	c.restart()
	c.Refused(c.Send(c.Change(c.Read().Range.Fit(fleet.Limits{Floor: 4, Ceiling: 16}), 4)), fleet.Conflict)
	release()
	c.awaitLimits(u.To)
}

func failedUpdateShowsItsCause(c trial) {
	u := c.raise()
	c.failNext("OUT_OF_STOCK")
	c.Must(c.Send(u))
	if g := c.Await(func(g fleet.Group) bool { return g.Status == fleet.Failed }); g.Limits != u.From || !strings.Contains(g.Detail, "OUT_OF_STOCK") {
		c.Errorf("got %+v", g)
	}
	c.Set(u.To, 2)
}

func ids(instances []fleet.Instance) (ids []string) {
	for _, i := range instances {
		ids = append(ids, i.ID)
	}
	return ids
}

func onlyTheChosenInstanceEnds(c trial) {
	before := ids(c.Set(upToEight, 5).Instances)
	for range 2 {
		c.Must(c.Terminate(before[2]))
		if g := c.Read(); g.Size != 4 || g.Live() != 4 {
			c.Errorf("got %+v", g)
		}
	}
	g := c.Await(func(g fleet.Group) bool {
		return len(g.Instances) == 4 && !slices.ContainsFunc(g.Instances, func(i fleet.Instance) bool { return len(i.Names) == 0 || i.Launched.IsZero() })
	})
	if want := slices.Delete(before, 2, 3); !slices.Equal(ids(g.Instances), want) || len(g.Failures) > 0 {
		c.Errorf("got %+v, want the instances %v", g, want)
	}
}

func serviceNeverPicksAVictim(c trial) {
	before, writes := ids(c.Set(upToEight, 3).Instances), c.writes()
	stale := c.Change(upToEight, 5)
	stale.Resize.From = 2
	for _, u := range []fleet.Update{c.Change(upToEight, 2), c.Change(fleet.Limits{Ceiling: 2}, 3), stale} {
		c.Refused(c.Send(u), fleet.Changed)
	}
	c.wantWrites(writes)
	if after := ids(c.Read().Instances); !slices.Equal(before, after) {
		c.Errorf("the instances went from %v to %v", before, after)
	}
}

func othersInstanceIsLeftAlone(c trial) {
	theirs := c
	theirs.Group = other
	c.Must(c.Terminate(theirs.Set(upToEight, 1).Instances[0].ID))
	c.Must(c.Terminate("no-such-instance"))
	if g := theirs.Read(); g.Size != 1 || g.Live() != 1 {
		c.Errorf("got %+v", g)
	}
}

func groupHasAPrice(c trial) {
	c.Read()
	if advice := c.Provider.(fleet.Adviser).Advise(c.Context(), []string{cpu, "missing"}); len(advice) != 1 || advice[cpu].Price != 0.17 || advice[cpu].VCPUs != 4 || advice[cpu].Problems != nil {
		c.Errorf("got %+v", advice)
	}
}
