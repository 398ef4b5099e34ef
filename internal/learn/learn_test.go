package learn

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/nodeset"
)

// bench is a group whose nodes are all up, and whose jobs a test moves by hand.
type bench struct {
	Learner
	r    Reading
	jobs uint32
}

func newBench(nodes int) *bench {
	b := &bench{r: Reading{
		Now: time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC), Slurm: &cluster.Snapshot{}, Max: nodes,
		Pending: slices.Values([]*cluster.Job{}),
		Boot:    4 * time.Minute, Interval: 5 * time.Second, IdleAfter: 10 * time.Minute, Overhead: 1,
	}}
	for node := range nodes {
		b.r.Nodes.Add(node)
		b.r.Slurm.Nodes = append(b.r.Slurm.Nodes, cluster.Node{Shape: &cluster.Shape{CPUs: 4}})
	}
	b.r.Slurm.States.Up = b.r.Nodes
	b.Observe(b.r)
	return b
}

func (b *bench) start(cpus int, nodes ...int) {
	s := b.r.Slurm
	b.jobs++
	s.Running = append(s.Running, cluster.Job{ID: b.jobs, Submit: b.r.Now, Start: b.r.Now, Nodes: nodes, Request: &cluster.Request{CPUs: cpus}})
	s.States.Busy = s.States.Busy.Union(nodeset.Of(nodes...))
}

func (b *bench) endOldest() {
	s := b.r.Slurm
	for _, node := range s.Running[0].Nodes {
		s.Nodes[node].LastBusy = b.r.Now
		s.States.Busy.Remove(node)
	}
	s.Running = s.Running[1:]
}

func (b *bench) after(d time.Duration) {
	b.r.Now = b.r.Now.Add(d)
	b.Observe(b.r)
}

// pass returns what the shadow spends in that time.
func (b *bench) pass(d time.Duration) (spent float64) {
	for range d / b.r.Interval {
		b.after(b.r.Interval)
		spent += b.shadow.spent
	}
	return spent
}

func TestTheShadowPaysWhatATimeoutWould(t *testing.T) {
	const once = 240 + 600 // a boot, and the timeout
	for name, c := range map[string]struct {
		floor int
		jobs  func(*bench)
		want  float64
	}{
		"a wide job":            {0, func(b *bench) { b.start(12, 0, 1, 2) }, 3 * once},
		"small jobs share":      {0, func(b *bench) { b.start(2, 0); b.start(2, 1) }, once},
		"unless they don't fit": {0, func(b *bench) { b.start(3, 0); b.start(2, 1) }, 2 * once},
		"the floor is free":     {2, func(b *bench) { b.start(12, 0, 1, 2) }, once},
		"another group's job":   {0, func(b *bench) { b.r.Nodes = nodeset.Of(0); b.start(4, 5) }, 0},
		"a lifted reservation": {0, func(b *bench) {
			b.r.Slurm.Reservations = []cluster.Reservation{{Nodes: nodeset.Of(0), Active: true}}
			b.after(time.Second)
			b.r.Slurm.Reservations, b.r.Slurm.Nodes[0].LastBusy = nil, b.r.Now.Add(time.Second)
		}, 0},
		"a job between readings": {0, func(b *bench) { b.r.Slurm.Nodes[0].LastBusy = b.r.Now.Add(time.Second) }, once},
	} {
		b := newBench(8)
		b.r.Floor = c.floor
		c.jobs(b)
		got := b.pass(time.Minute)
		for len(b.r.Slurm.Running) > 0 {
			b.endOldest()
		}
		if got += b.pass(time.Hour); math.Abs(got-c.want) > c.want/100 {
			t.Errorf("%s: the shadow spent %v node-seconds, want %v", name, got, c.want)
		}
	}
}

func TestJobsThatQueuedBehindABootCountForOneSpare(t *testing.T) {
	first, second := &job{size: 1, arrived: 0.1}, &job{size: 1, arrived: 0.2}
	var events journal
	events.add(event{at: 0.1, job: first, level: 1})
	events.add(event{at: 0.2, job: second, level: 2})
	events.add(event{at: 0.15, job: first, overstay: 1})
	l := lesson{rows: make([]row, 2)}
	if l.grade(events); l.rows[0].outcome[jobsHead] != 2 || l.rows[0].outcome[bootsHead] != 2 || l.rows[1].outcome.sum() != 0 {
		t.Errorf("one spare gained %v and the second %v", l.rows[0].outcome, l.rows[1].outcome)
	}
}

func TestTheAccountDoesNotWindUp(t *testing.T) {
	var a account
	run := func(days int, spent float64, held bool) {
		for range 24 * days {
			a.settle(entry{elapsed: 3600, spent: spent, shadow: 36000, waits: 2400, logPrice: a.logPrice(1), held: held}, 1)
		}
	}
	run(10, 36000, false)
	before := a.logPrice(1)
	if run(30, 0, true); a.logPrice(1) > before {
		t.Errorf("a month held back took the price's logarithm from %v to %v", before, a.logPrice(1))
	}
	for _, spent := range []float64{0, 1e6} {
		if run(100, spent, false); math.Abs(a.Balance) > (mostCredit+0.1)*24*36000 {
			t.Errorf("spending %v an hour ran the balance to %v", spent, a.Balance)
		}
	}
}

func TestAGapIsNotCharged(t *testing.T) {
	b := newBench(8)
	b.pass(time.Minute)
	before := b.state.Account
	b.after(5 * time.Hour)
	if b.after(-48 * time.Hour); b.state.Account != before {
		t.Errorf("the account went from %+v to %+v", before, b.state.Account)
	}
}

func TestAnUnusableStateIsDropped(t *testing.T) {
	broken := newBench(4)
	broken.state.Account.Balance = math.NaN()
	saved, err := json.Marshal(&broken.Learner)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{string(saved), `[1]`, `{"format":2,"network":"x"}`, `{"format":99,"account":{"spent":5}}`} {
		b := newBench(4)
		if err := json.Unmarshal([]byte(text), &b.Learner); err != nil {
			t.Fatal(err)
		}
		if b.after(time.Second); b.state.Network != prior() || b.state.Account != (account{}) {
			t.Errorf("%s was not dropped", text)
		}
	}
	if broken.after(time.Second); !broken.state.sound() {
		t.Error("a NaN stayed in the state")
	}
}

func TestAnyHistoryLeavesItSoundAndBounded(t *testing.T) {
	steps := []time.Duration{0, time.Millisecond, time.Second, 5 * time.Second, 15 * time.Second, time.Minute}
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		b := newBench(40)
		for range 6000 {
			switch free := b.r.Nodes.Minus(b.r.Slurm.States.Busy); random.IntN(200) {
			case 0:
				b.after(time.Duration(random.NormFloat64() * float64(100*time.Hour)))
			case 1:
				b.r.Max, b.r.Floor = random.IntN(60), random.IntN(4)
			case 2:
				b.r.Boot, b.r.Late = time.Second<<random.IntN(11), !b.r.Late
			case 3, 4, 5:
				b.jobs++
				waiting := cluster.Job{ID: b.jobs + 1, Tasks: random.IntN(50), Request: &cluster.Request{CPUs: random.IntN(50)}}
				b.r.Pending = slices.Values([]*cluster.Job{&waiting}[random.IntN(2):])
			default:
				if nodes := free.First(1 + random.IntN(8)); random.IntN(8) == 0 && !nodes.Empty() {
					b.start(1+random.IntN(4*nodes.Len()), slices.Collect(nodes.All())...)
				} else if random.IntN(6) == 0 && len(b.r.Slurm.Running) > 0 {
					b.endOldest()
				}
			}
			b.after(steps[random.IntN(len(steps))])
			if c := b.Choose(random.IntN(10)); !b.state.sound() || c.Wake < 0 || c.Keep < c.Wake || c.Keep > b.r.Max {
				t.Fatalf("seed %d: %+v with max %d, account %+v", seed, c, b.r.Max, b.state.Account)
			}
			if held := len(b.lessons) + len(b.journal) + len(b.tracker.jobs) + len(b.shadow.arrivals) + len(b.shadow.ends); held > 1000 {
				t.Fatalf("seed %d: it holds %d things", seed, held)
			}
		}
		if text, err := json.Marshal(&b.state); err != nil || len(text) > 48<<10 {
			t.Fatalf("seed %d: the state has %d bytes: %v", seed, len(text), err)
		}
	}
}

func TestTrainingFitsACourse(t *testing.T) {
	var c Course
	for i := range 2 {
		e := example{weight: 1}
		e.own[0], e.outcome[jobsHead] = float32(i), 0.5+2*float32(i)
		c.examples = append(c.examples, e, e)
	}
	n := train([]*Course{&c}, 400)
	for _, e := range c.examples {
		common := n.common(&e.shared)
		if got := n.forward(&common, 0, &e.own, &hidden{})[jobsHead] / e.outcome[jobsHead]; got < 0.8 || got > 1.25 {
			t.Errorf("the forecast is %v times the outcome", got)
		}
	}
}

// BenchmarkCycle has 2,000 nodes and 300 running jobs, one of which gives way
// to another every minute.
func BenchmarkCycle(b *testing.B) {
	group := newBench(2000)
	for cycle := 0; b.Loop(); cycle++ {
		if running := group.r.Slurm.Running; cycle%12 == 0 || len(running) < 300 {
			first := int(group.jobs) * 4 % 1200
			if len(running) == 300 {
				group.endOldest()
			}
			group.start(16, first, first+1, first+2, first+3)
		}
		group.after(5 * time.Second)
		group.Choose(8)
	}
}
