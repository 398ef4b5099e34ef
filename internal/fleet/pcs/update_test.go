package pcs_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"scalerd/internal/fleet"
	"scalerd/internal/fleet/pcs/pcstest"
)

func resize(to fleet.Limits) fleet.Update {
	return fleet.Update{Group: "od", From: limits(1, 4), To: to, Token: "token-" + time.Now().String()}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestUpdateShowsOldLimitsUntilItEnds(t *testing.T) {
	server, p := connect(t, research())
	release := server.HoldUpdates()
	must(t, p.Update(t.Context(), resize(limits(1, 9))))
	if g := read(t, p, "od").Groups["od"]; g.Status != fleet.Updating || g.Limits != limits(1, 4) {
		t.Errorf("while updating, got %+v", g)
	}
	wantFault(t, p.Update(t.Context(), resize(limits(1, 10))), fleet.Conflict)
	release()
	if g := settled(t, p, "od"); g.Status != fleet.Ready || g.Limits != limits(1, 9) {
		t.Errorf("afterwards, got %+v", g)
	}
}

func TestUpdateCarriesOnlyWhatChanges(t *testing.T) {
	const strategy = "capacity-optimized"
	for name, c := range map[string]struct {
		to       fleet.Limits
		strategy string
		want     pcstest.Call
	}{
		"floor brings the ceiling": {to: limits(2, 8), want: pcstest.Call{Limits: new(limits(2, 8))}},
		"strategy alone":           {limits(0, 8), strategy, pcstest.Call{Strategy: strategy}},
		"strategy already set":     {limits(0, 9), "price-capacity-optimized", pcstest.Call{Limits: new(limits(0, 9))}},
		"both":                     {limits(0, 9), strategy, pcstest.Call{Limits: new(limits(0, 9)), Strategy: strategy}},
	} {
		t.Run(name, func(t *testing.T) {
			server, p := connect(t, research())
			u := fleet.Update{Group: "spot", From: limits(0, 8), To: c.to, Strategy: c.strategy, Token: "one-change"}
			must(t, p.Update(t.Context(), u))
			c.want.Operation, c.want.Group, c.want.Token, c.want.Started = pcstest.UpdateGroup, "spot", u.Token, true
			ignoreTime := cmpopts.IgnoreFields(pcstest.Call{}, "At")
			if diff := cmp.Diff([]pcstest.Call{c.want}, server.Calls(pcstest.UpdateGroup), ignoreTime); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestUpdateThatIsNotSent(t *testing.T) {
	for name, c := range map[string]struct {
		update  fleet.Update
		preRead *pcstest.Exception
		want    fleet.Fault
	}{
		"ceiling of zero":     {update: resize(limits(0, 0)), want: fleet.Invalid},
		"floor above ceiling": {update: resize(limits(5, 4)), want: fleet.Invalid},
		"changed meanwhile":   {update: fleet.Update{Group: "od", From: limits(1, 3), To: limits(2, 3)}, want: fleet.Changed},
		"missing group":       {update: fleet.Update{Group: "typo", To: limits(0, 3)}, want: fleet.NotFound},
		"read denied":         {resize(limits(1, 9)), reply(pcstest.AccessDenied), fleet.Denied},
		"read broken":         {resize(limits(1, 9)), reply(pcstest.InternalServer), fleet.Unsent},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("AWS_MAX_ATTEMPTS", "1")
			server, p := connect(t, research())
			if c.preRead != nil {
				server.Inject(pcstest.Fault{Operation: pcstest.GetGroup, Reply: c.preRead})
			}
			wantFault(t, p.Update(t.Context(), c.update), c.want)
			if calls := server.Calls(pcstest.UpdateGroup); len(calls) > 0 {
				t.Errorf("sent %+v", calls)
			}
		})
	}
}

func TestRefusalsAreTyped(t *testing.T) {
	for exception, want := range map[string]fleet.Fault{
		pcstest.Conflict:                        fleet.Conflict,
		"com.amazonaws.pcs#" + pcstest.Conflict: fleet.Conflict,
		pcstest.Throttling:                      fleet.Throttled,
		pcstest.AccessDenied:                    fleet.Denied,
		"ExpiredTokenException":                 fleet.Denied,
		pcstest.NotFound:                        fleet.NotFound,
		pcstest.Validation:                      fleet.Invalid,
	} {
		t.Run(exception, func(t *testing.T) {
			server, p := connect(t, research())
			server.Inject(pcstest.Fault{Operation: pcstest.UpdateGroup, Reply: reply(exception)})
			wantFault(t, p.Update(t.Context(), resize(limits(1, 9))), want)
		})
	}
}

func TestThrottlingSaysHowLongToWait(t *testing.T) {
	server, p := connect(t, research())
	server.Inject(pcstest.Fault{
		Operation: pcstest.UpdateGroup, Reply: &pcstest.Exception{Type: pcstest.Throttling, RetryAfterSeconds: 7},
	})
	err := p.Update(t.Context(), resize(limits(1, 9)))
	if refusal, ok := errors.AsType[*fleet.Error](err); !ok || refusal.RetryAfter != 7*time.Second {
		t.Errorf("got %#v", err)
	}
}

func TestCeilingsMustFitTheCluster(t *testing.T) {
	_, p := connect(t, research())
	wantFault(t, p.Update(t.Context(), resize(limits(1, 23))), fleet.Quota)
	must(t, p.Update(t.Context(), resize(limits(1, 22))))
}

func TestSecondGroupMayBeRefused(t *testing.T) {
	c := research()
	c.OneUpdateAtATime = true
	server, p := connect(t, c)
	server.HoldUpdates()
	server.ChangeFromOutside("spot", limits(0, 9))
	wantFault(t, p.Update(t.Context(), resize(limits(1, 9))), fleet.Conflict)
}

func TestLostReplyIsNeverCalledARefusal(t *testing.T) {
	for name, lost := range map[string]*pcstest.Exception{"dropped": nil, "500": reply(pcstest.InternalServer)} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("AWS_MAX_ATTEMPTS", "5")
			server, p := connect(t, research())
			server.Inject(pcstest.Fault{Operation: pcstest.UpdateGroup, Times: 1, CarryOut: true, Reply: lost})
			server.Inject(pcstest.Fault{Operation: pcstest.UpdateGroup, Reply: reply(pcstest.Conflict)})
			u := resize(limits(1, 2))
			wantFault(t, p.Update(t.Context(), u), "")

			settled(t, p, "od")
			must(t, p.Update(t.Context(), u))
			if calls := server.Calls(pcstest.UpdateGroup); len(calls) != 1 {
				t.Errorf("sent %+v, want one call", calls)
			}
		})
	}
}

func TestFailedUpdateGivesItsReasonAndNeedsANewToken(t *testing.T) {
	server, p := connect(t, research())
	server.FailNextUpdate("InvalidLaunchTemplate", "the template was deleted")
	u := resize(limits(1, 9))
	for range 2 { // the repeat starts nothing
		must(t, p.Update(t.Context(), u))
		g := settled(t, p, "od")
		if g.Status != fleet.Failed || g.Limits != u.From || !strings.Contains(g.Detail, "the template was deleted (InvalidLaunchTemplate)") {
			t.Fatalf("got %+v", g)
		}
	}
	u.Token = "another-token"
	must(t, p.Update(t.Context(), u))
	if g := settled(t, p, "od"); g.Status != fleet.Ready || g.Limits != u.To || g.Detail != "" {
		t.Errorf("got %+v", g)
	}
}
