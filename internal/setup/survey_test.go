package setup_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/fleet"
	"scalerd/internal/fleet/pcs/pcstest"
	"scalerd/internal/setup"
	"scalerd/internal/sim"
)

var onPCS = setup.Query{Provider: config.ProviderPCS}

func TestDraftHasTodaysLimitsAndSuggestionsThatAreValid(t *testing.T) {
	s := newSite(t, sim.Spec{Groups: []sim.Group{
		{Name: "od", Floor: 2, Ceiling: 4}, {Name: "spot", Ceiling: 8, Spot: true}, {Name: "big", Ceiling: 1, Partitions: []string{"big"}},
	}}, pcstest.Cluster{PageSize: 1, Groups: []pcstest.Group{
		{Name: "login", Limits: fleet.Limits{Floor: 1, Ceiling: 1}}, {Name: "paused"}, {Name: "old", Status: "DELETING"},
	}})
	text := must(s.survey(onPCS))(t).Text()
	wantMatches(t, text, `^cluster = "research"\nregion = "us-east-1"$`, `^\[group.od\]\nmin = 2 .*\nbase_max = 4 .*\nmax = 4 `,
		`^# c6i.xlarge, Spot, in queue main\n\[group.spot\]`, `allows 32 nodes`,
		`^# Left out login: .*no queue`, `^# Left out paused: .*0/0`, `^# Left out old: it is DELETING`)

	all := must(config.Parse("uncommented", regexp.MustCompile(`(?m)^# (\[|\w+ = )`).ReplaceAll([]byte(text), []byte("$1"))))(t)
	if len(all.Pools) != 1 || !slices.Equal(all.Pools[0].Groups, []string{"spot", "od"}) || all.Groups[0].Warm != 1 || all.Budget.PerMonth == 0 {
		t.Errorf("with every suggestion taken, the policy is %+v", all)
	}
}

func TestSuggestedBudgetLeavesPowerSavingNodesOpen(t *testing.T) {
	s := newSite(t, sim.Spec{Groups: []sim.Group{{Name: "a", Ceiling: 2, Fixed: true}}}, pcstest.Cluster{})
	text := must(s.survey(setup.Query{Provider: config.ProviderSlurm}))(t).Text()
	text = regexp.MustCompile(`(?m)^# (\[budget|per_month|price)`).ReplaceAllString(text, "$1")
	if actions := s.plan(text).Actions; len(actions) > 0 {
		t.Errorf("actions %+v under\n%s", actions, text)
	}
}

func TestPlanOnADraftHasNoAction(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			q := setup.Query{Provider: []config.Provider{config.ProviderPCS, config.ProviderSlurm}[seed%2]}
			var spec sim.Spec
			for _, name := range []string{"a", "b-1", "c"}[:1+random.IntN(3)] {
				g := sim.Group{Name: name, Ceiling: 1 + random.IntN(8), Spot: random.IntN(2) == 0, Fixed: q.Provider == config.ProviderSlurm}
				if !g.Fixed {
					g.Floor = random.IntN(g.Ceiling + 1)
				}
				spec.Groups = append(spec.Groups, g)
			}
			s := newSite(t, spec, pcstest.Cluster{})
			for range random.IntN(40) {
				must(s.slurm.Submit(sim.Job{Run: time.Duration(1+random.IntN(90)) * time.Minute, Nodes: 1 + random.IntN(3), Exclusive: true}))(t)
				s.slurm.Advance(time.Duration(random.IntN(600)) * time.Second)
			}
			plan := s.plan(must(s.survey(q))(t).Text())
			if len(plan.Groups) != len(spec.Groups) || len(plan.Actions) > 0 {
				t.Errorf("groups %+v\nactions %+v", plan.Groups, plan.Actions)
			}
		})
	}
}

func TestSurveySaysWhatItLacks(t *testing.T) {
	for name, c := range map[string]struct {
		cloud   pcstest.Cluster
		unset   string
		denied  pcstest.Operation
		want    string
		inQuery bool
	}{
		"several clusters": {cloud: pcstest.Cluster{Others: []string{"teaching"}, PageSize: 1}, want: "--cluster with one of research, teaching", inQuery: true},
		"no region":        {unset: "AWS_REGION", want: "--region", inQuery: true},
		"no credentials":   {unset: "AWS_ACCESS_KEY_ID", want: "no AWS credentials(.|\n)*--provider"},
		"no listing":       {denied: pcstest.ListClusters, want: "name the cluster with --cluster"},
		"unreadable group": {denied: pcstest.GetGroup, want: "read PCS group od.*IAM policy"},
		"update in flight": {cloud: pcstest.Cluster{Groups: []pcstest.Group{{Name: "gpu", Status: "UPDATING"}}}, want: "gpu is being updated"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, sim.Spec{Groups: []sim.Group{{Name: "od", Ceiling: 1}}}, c.cloud)
			s.pcs.Inject(pcstest.Fault{Operation: c.denied, Reply: &pcstest.Exception{Type: pcstest.AccessDenied}})
			if c.unset != "" {
				t.Setenv(c.unset, "")
			}
			_, err := s.survey(onPCS)
			wantMatches(t, fmt.Sprint(err), c.want)
			if errors.As(err, new(setup.QueryError)) != c.inQuery {
				t.Errorf("a fault of the query: want %t", c.inQuery)
			}
		})
	}
}

func TestSurveyOfAnotherHostsClusterFails(t *testing.T) {
	s := newSite(t, sim.Spec{}, pcstest.Cluster{Groups: []pcstest.Group{{Name: "od", Limits: fleet.Limits{Ceiling: 2}}}})
	_, err := s.survey(onPCS)
	wantMatches(t, fmt.Sprint(err), `found no node group`, `od: it is in no queue of this host's Slurm`)
}

func TestPowerSavingNodesAreGroupedByKind(t *testing.T) {
	s := &cluster.Snapshot{Partitions: []cluster.Partition{{Name: "batch"}}}
	add := func(cpus int, suspend time.Duration, names ...string) {
		for _, name := range names {
			s.Partitions[0].Nodes.Add(len(s.Nodes))
			s.Nodes = append(s.Nodes, cluster.Node{Name: name, Shape: &cluster.Shape{CPUs: cpus}, SuspendTime: suspend})
		}
	}
	add(4, time.Minute, "q-st-c5-1")
	s.States.Exempt.Add(0)
	add(4, 0, "head")
	add(4, time.Minute, "q-dy-c5-1", "q-dy-c5-2", "n001", "n002", "r1.n1", "r2.n1", "7")
	add(64, time.Minute, "n101")

	draft := must(setup.Survey(t.Context(), setup.Query{Provider: config.ProviderSlurm}, setup.Slurm{BinDir: `/a "b"`, Snapshot: s}))(t)
	got := map[string]string{}
	for _, g := range must(config.Parse("draft", []byte(draft.Text())))(t).Groups {
		got[g.Name] = fmt.Sprint(g.Provider, " ", g.Nodes, " ", g.Max)
	}
	want := map[string]string{
		"q-dy-c5": "slurm q-dy-c5-[1-2] 2", "n": "slurm n[001-002] 2", "n_2": "slurm n101 1", "r": "slurm r1.n1,r2.n1 2", "nodes": "slurm 7 1",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	wantMatches(t, draft.Text(), `Left out q-st-c5-1: Slurm never`, `Left out head: Slurm never`)
}

func writeFile(t *testing.T, path, text string) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o755)); err != nil {
		t.Fatal(err)
	}
}

func TestClientsOnThePathComeFirstAndThenTheNewest(t *testing.T) {
	root := t.TempDir()
	want := []string{root + "/bin", root + "/opt/aws/pcs/scheduler/slurm-25.11/bin", root + "/opt/aws/pcs/scheduler/slurm-25.05/bin"}
	for _, folder := range want {
		writeFile(t, folder+"/scontrol", "")
	}
	t.Setenv("PATH", want[0])
	if got := setup.ClientFolders(root); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
