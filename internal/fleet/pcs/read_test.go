package pcs_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/fleet/pcs"
	"scalerd/internal/fleet/pcs/pcstest"
)

func limits(floor, ceiling int) fleet.Limits { return fleet.Limits{Floor: floor, Ceiling: ceiling} }

func research() pcstest.Cluster {
	return pcstest.Cluster{Name: "research", Groups: []pcstest.Group{
		{Name: "od", Limits: limits(1, 4)},
		{Name: "spot", Limits: limits(0, 8), Spot: true},
		{Name: "login", Limits: limits(2, 2)},
	}}
}

func connect(t *testing.T, c pcstest.Cluster) (*pcstest.Server, *pcs.Provider) {
	t.Helper()
	server := pcstest.Start(t, c)
	server.Setenv()
	return server, provider(t, c.Name)
}

func provider(t *testing.T, cluster string) *pcs.Provider {
	t.Helper()
	p, err := pcs.New(t.Context(), config.PCS{Cluster: cluster})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func read(t *testing.T, p *pcs.Provider, names ...string) fleet.Fleet {
	t.Helper()
	f, err := p.Read(t.Context(), names)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// settled reads a group until it is no longer updating.
func settled(t *testing.T, p *pcs.Provider, name string) fleet.Group {
	t.Helper()
	for end := time.Now().Add(10 * time.Second); time.Now().Before(end); time.Sleep(time.Millisecond) {
		if g := read(t, p, name).Groups[name]; g.Status != fleet.Updating {
			return g
		}
	}
	t.Fatalf("%s is still updating", name)
	return fleet.Group{}
}

// wantFault checks an error's fault, where none means an untyped error.
func wantFault(t *testing.T, err error, want fleet.Fault) {
	t.Helper()
	var got fleet.Fault
	if refusal, ok := errors.AsType[*fleet.Error](err); ok {
		got = refusal.Fault
	}
	if err == nil || got != want {
		t.Fatalf("got error %v with fault %q, want an error with fault %q", err, got, want)
	}
}

func reply(exception string) *pcstest.Exception {
	return &pcstest.Exception{Type: exception, Message: "injected"}
}

func TestReadByNameOrID(t *testing.T) {
	server, byName := connect(t, research())
	if calls := server.Calls(pcstest.GetCluster); len(calls) > 0 {
		t.Errorf("New made calls: %v", calls)
	}
	spot := server.GroupID("spot")
	want := fleet.Fleet{NodeLimit: 32, Unnamed: 2, Groups: map[string]fleet.Group{
		"od": {Limits: limits(1, 4), Status: fleet.Ready},
		spot: {Limits: limits(0, 8), Status: fleet.Ready, Spot: true, Strategy: "price-capacity-optimized"},
	}}
	for _, p := range []*pcs.Provider{byName, provider(t, pcstest.ClusterID)} {
		if diff := cmp.Diff(want, read(t, p, "od", spot)); diff != "" {
			t.Error(diff)
		}
	}
	wantFault(t, read(t, byName, "spot", spot).Groups[spot].Err, fleet.Invalid)
}

func TestReadFollowsPagesAndGetsEachGroupOnce(t *testing.T) {
	c := pcstest.Cluster{Name: "wide", Size: "MEDIUM", PageSize: 5}
	for i := range 12 {
		c.Groups = append(c.Groups, pcstest.Group{Name: fmt.Sprint("g", i), Limits: limits(0, 10)})
	}
	server, p := connect(t, c)
	if f := read(t, p, "g11"); f.Groups["g11"].Ceiling != 10 || f.Unnamed != 110 || f.NodeLimit != 512 {
		t.Errorf("got %+v", f)
	}
	if lists, gets := len(server.Calls(pcstest.ListGroups)), len(server.Calls(pcstest.GetGroup)); lists != 3 || gets != 12 {
		t.Errorf("%d lists and %d gets, want 3 and 12", lists, gets)
	}
}

func TestBrokenOrMissingGroupSparesTheOthers(t *testing.T) {
	c := research()
	c.Groups = append(c.Groups,
		pcstest.Group{Name: "new", Limits: limits(0, 3), Status: "CREATING"},
		pcstest.Group{Name: "old", Limits: limits(0, 5), Status: "DELETED"})
	server, p := connect(t, c)
	server.Inject(pcstest.Fault{Operation: pcstest.GetGroup, Group: "spot", Reply: reply(pcstest.AccessDenied)})

	f := read(t, p, "od", "spot", "typo", "new")
	wantFault(t, f.Groups["spot"].Err, fleet.Denied)
	wantFault(t, f.Groups["typo"].Err, fleet.NotFound)
	if text := f.Groups["typo"].Err.Error(); !strings.Contains(text, "od, spot, login, new]") {
		t.Errorf("%q doesn't list the groups", text)
	}
	if g := f.Groups["new"]; g.Status != fleet.Unavailable || g.Detail != "CREATING" {
		t.Errorf("new is %+v", g)
	}
	if g := f.Groups["od"]; g.Err != nil || g.Ceiling != 4 || f.Unnamed != 2 || f.Busy != "" {
		t.Errorf("got %+v", f)
	}
}

func TestUnreadableUnnamedGroupIsNotTakenForEmpty(t *testing.T) {
	server, p := connect(t, research())
	read(t, p, "od", "spot")
	server.Inject(pcstest.Fault{Operation: pcstest.GetGroup, Group: "login", Reply: reply(pcstest.AccessDenied)})
	for range 2 {
		if f := read(t, p, "od", "spot"); f.Unnamed != 2 || f.Uncounted != nil {
			t.Errorf("with a ceiling seen before, got %+v", f)
		}
	}
	wantFault(t, read(t, provider(t, "research"), "od", "spot").Uncounted, fleet.Denied)
}

func TestBusyWhileSomethingElseChanges(t *testing.T) {
	server, p := connect(t, research())
	server.HoldUpdates()
	server.ChangeFromOutside("login", limits(1, 1))
	if busy := read(t, p, "od").Busy; !strings.Contains(busy, "login") {
		t.Errorf("Busy is %q while an unnamed group updates", busy)
	}
	if busy := read(t, p, "login").Busy; busy != "" {
		t.Errorf("Busy is %q for a named group, which has its own status", busy)
	}
	server.SetClusterStatus("SUSPENDED")
	if busy := read(t, p, "login").Busy; !strings.Contains(busy, "SUSPENDED") {
		t.Errorf("Busy is %q on a suspended cluster", busy)
	}
}

func TestFailedListingFailsTheReadInTheSameWordsEachTime(t *testing.T) {
	server, p := connect(t, research())
	server.Inject(pcstest.Fault{Operation: pcstest.ListGroups, Reply: reply(pcstest.AccessDenied)})
	_, first := p.Read(t.Context(), []string{"od"})
	_, second := p.Read(t.Context(), []string{"od"})
	wantFault(t, first, fleet.Denied)
	if second == nil || first.Error() != second.Error() {
		t.Errorf("got %q, then %q", first, second)
	}
}

func TestMissingClusterIsNamed(t *testing.T) {
	connect(t, research())
	_, err := provider(t, "reserach").Read(t.Context(), nil)
	wantFault(t, err, fleet.Denied)
	if !strings.Contains(err.Error(), "the name") {
		t.Errorf("%q doesn't suggest checking the name", err)
	}
}

func TestMissingRegionNamesTheFix(t *testing.T) {
	connect(t, research())
	t.Setenv("AWS_REGION", "")
	t.Setenv("AWS_DEFAULT_REGION", "")
	if _, err := pcs.New(t.Context(), config.PCS{Cluster: "research"}); err == nil || !strings.Contains(err.Error(), "[pcs]") {
		t.Errorf("got %v", err)
	}
	if _, err := pcs.New(t.Context(), config.PCS{Cluster: "research", Region: "eu-west-1"}); err != nil {
		t.Error(err)
	}
}
