package slurm

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap"

	policyfile "scalerd/internal/config"
	"scalerd/internal/control"
	"scalerd/internal/policy"
)

const benchGroups = 10

// A workload is a cluster's size and work. Half of its nodes are up, and hold a
// quarter of the jobs.
type workload struct {
	nodes, jobs int
	shapes      int
	budget      int // the percentage of the nodes that it pays for; 0 for none
	tasks       int // of an array at the head of the queue; 0 for none
}

func (w workload) groupSize(g int) int { return (w.nodes + g) / benchGroups }

// listings scales up the fixtures to what Slurm's clients would print.
func (w workload) listings(t testing.TB) *recorded {
	r := load(t, "24.11")
	random := rand.New(rand.NewPCG(1, 2))
	record := regexp.MustCompile(`(?s)NodeName=g-1( .*?\n\n)`).FindStringSubmatch(r.outputs["nodes"])[1]
	var records, partitions strings.Builder
	var up []string
	for g := range benchGroups {
		cpus, gres := 32<<(g%2), "(null)"
		if g < 2 {
			gres = "gpu:8"
		}
		for n := range w.groupSize(g) {
			name, state, used := fmt.Sprintf("g%d-%d", g, n+1), "IDLE+CLOUD+POWERED_DOWN", 0
			if n < w.groupSize(g)/2 {
				state, used, up = "MIXED+CLOUD", min(cpus, 1+random.IntN(4*cpus)), append(up, name)
			}
			records.WriteString("NodeName=" + name + strings.NewReplacer(
				"CPUAlloc=2 CPUEfctv=16", fmt.Sprintf("CPUAlloc=%d CPUEfctv=%d", used, cpus), "Features=g", fmt.Sprint("Features=f", g%2),
				"gpu:a10:4,fpga:2K", gres, "gpu:a10:3(IDX:0-2),fpga:0", "(null)", "RealMemory=65536", "RealMemory=262144",
				"MIXED+CLOUD ThreadsPerCore=2", state+" ThreadsPerCore=1", "Weight=1", fmt.Sprint("Weight=", g+1)).Replace(record))
		}
		if g%2 == 1 {
			fmt.Fprintf(&partitions, "PartitionName=p%d MinNodes=0 MaxTime=UNLIMITED Nodes=g%d-[1-%d],g%d-[1-%d] PriorityTier=1 State=UP\n",
				g/2, g-1, w.groupSize(g-1), g, w.groupSize(g))
		}
	}
	r.outputs["nodes"], r.outputs["node"], r.outputs["partitions"] = records.String(), oneLiners(records.String()), partitions.String()
	r.outputs["squeue"], r.outputs["jobs"] = w.queue(r, up, random)
	r.outputs["reservations"] = "No reservations in the system\n"
	r.set("SuspendExcNodes", "(null)")
	return r
}

// queue returns the listings of squeue and of "scontrol show jobs".
func (w workload) queue(r *recorded, up []string, random *rand.Rand) (string, string) {
	const m = string(fixtureMark)
	_, record, _ := strings.Cut(strings.Split(r.outputs["jobs"], "\n")[3], " ")
	var rows, records strings.Builder
	rows.WriteString(strings.Join(r.row(0), m) + "\n")
	pattern := r.row(4)
	for i := range w.jobs {
		row, id := slices.Clone(pattern), strconv.Itoa(i+1)
		row[colID], row[colArrayID], row[colPriority], row[colReason] = id, id, strconv.Itoa(1+random.IntN(1000)), "Priority"
		nodes := mixedRequest(row[jobColumns:], uint64(i%w.shapes))
		if i == 0 && w.tasks > 0 {
			row[colArrayTasks], row[colPriority] = fmt.Sprint("1-", w.tasks), "2000"
		} else if i%4 == 3 {
			row[colState], row[colNodes], row[colStart] = "RUNNING", up[i/4%len(up)], row[colSubmit]
		}
		rows.WriteString(strings.Join(row, m) + "\n")
		records.WriteString("JobId=" + id + " " + strings.Replace(record, "NumNodes=1", "NumNodes="+nodes, 1) + "\n")
	}
	return rows.String(), records.String()
}

// mixedRequest fills in a shape's columns, and returns its NumNodes as scontrol prints it.
func mixedRequest(row []string, shape uint64) string {
	random := rand.New(rand.NewPCG(shape, 3))
	partition, nodes, tasks, perTask, memory := 1+random.IntN(4), 1, 1, 1+random.IntN(32), 1+random.IntN(64<<10)
	numNodes := "1"
	switch random.IntN(10) {
	case 0:
		nodes, perTask, row[colOverSubscribe] = 1+random.IntN(8), 1, "NO"
		tasks, numNodes = nodes, fmt.Sprint(nodes, "-", nodes)
	case 1:
		tasks, perTask = 1+random.IntN(128), 1
	case 2:
		row[colConstraint] = "f1"
	case 3, 4:
		row[colPerNode], partition = fmt.Sprint("gres/gpu:", 1+random.IntN(4)), 0
	}
	row[colPartition], row[colMaxNodes], row[colTasks] = fmt.Sprint("p", partition), strconv.Itoa(nodes), strconv.Itoa(tasks)
	row[colCPUs], row[colCPUsPerNode], row[colCPUsPerTask] = strconv.Itoa(tasks*perTask), strconv.Itoa(perTask), strconv.Itoa(perTask)
	row[colMemory], row[colPerTask] = fmt.Sprint(memory, "M"), fmt.Sprint("cpu=", perTask)
	row[colTRES] = fmt.Sprintf("cpu=%d,mem=%dM,node=%d,billing=%[1]d", tasks*perTask, memory*nodes, nodes)
	row[colTimeLimit] = fmt.Sprintf("%d:%02d:00", 1+random.IntN(23), random.IntN(60))
	return numNodes
}

// policy has boundaries only or, with a budget, also pools, spares and learning.
func (w workload) policy(t testing.TB) *policyfile.Policy {
	full := w.budget > 0
	text := "[defaults]\nprovider = \"slurm\"\n"
	if full {
		text += fmt.Sprintf("price = 1\nwarm = %d\nlearn = true\n[budget]\nper_hour = %d\n", w.nodes/100, w.nodes*w.budget/100)
	}
	for g := range benchGroups {
		text += fmt.Sprintf("[group.g%d]\nmax = %d\n", g, w.groupSize(g))
		if full && g%2 == 1 {
			text += fmt.Sprintf("[pool.p%d]\ngroups = [\"g%d\", \"g%d\"]\n", g/2, g-1, g)
		}
	}
	p, err := policyfile.Parse("policy", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

type emptyStore struct{ control.Store }

func (emptyStore) Load() ([]byte, error)     { return nil, fs.ErrNotExist }
func (emptyStore) Previous() ([]byte, error) { return nil, fs.ErrNotExist }

// cpuTime includes the garbage collector's, and is little changed by other work on the machine.
func cpuTime(t testing.TB) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		t.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// benchmarkCycle times all of a cycle but running Slurm's clients and acting.
// The details are never cached, as on a cluster where jobs keep coming.
func (w workload) benchmarkCycle(b *testing.B) {
	client := w.listings(b).client()
	client.run = piped(client.run, 32<<10)
	now := pending(b, load(b, "24.11").read(b), 4).Submit.Add(5 * time.Minute)
	controller, err := control.New(b.Context(), w.policy(b), control.Options{
		Connect: func(context.Context, *policyfile.Policy) (control.World, error) {
			return control.World{Slurm: client}, nil
		},
		Store: emptyStore{}, Now: func() time.Time { return now }, Log: zap.NewNop(), DryRun: true,
	})
	if err != nil {
		b.Fatal(err)
	}
	cycle := func() {
		client.details, now = detailCache{}, now.Add(5*time.Second)
		if _, err := controller.Cycle(b.Context()); err != nil {
			b.Fatal(err)
		}
	}
	cycle()
	b.ReportAllocs()
	began := cpuTime(b)
	for b.Loop() {
		cycle()
	}
	b.ReportMetric((cpuTime(b)-began).Seconds()*1000/float64(b.N), "cpu-ms/op")
	plan := controller.Report().Plan
	if idle := !slices.ContainsFunc(plan.Groups, func(g policy.GroupPlan) bool { return g.Needed > 0 }); plan.Unreadable > 0 || idle && w.jobs > 1 {
		b.Fatalf("%d jobs were unreadable, and these unhelped: %v", plan.Unreadable, plan.Unhelped)
	}
}

// Half of the nodes are up, so the budgets leave room for some more, for none, and for fewer.
func BenchmarkParseAndDecide(b *testing.B) {
	for _, budget := range []int{0, 75, 50, 25} {
		for _, shapes := range []string{"256", "all"} {
			for _, nodes := range []int{2048, 20480} {
				w := workload{nodes: nodes, jobs: 8 * nodes, shapes: 256, budget: budget}
				if shapes == "all" {
					w.shapes = w.jobs
				}
				b.Run(fmt.Sprintf("budget=%d/shapes=%s/nodes=%d", budget, shapes, nodes), w.benchmarkCycle)
			}
		}
	}
}

func BenchmarkParseAndDecideAnArray(b *testing.B) {
	for _, budget := range []int{0, 75} {
		for _, jobs := range []int{1, 16384} {
			for _, tasks := range []int{1, 1e6} {
				w := workload{nodes: 2048, jobs: jobs, shapes: 256, budget: budget, tasks: tasks}
				b.Run(fmt.Sprintf("budget=%d/jobs=%d/tasks=%d", budget, jobs, tasks), w.benchmarkCycle)
			}
		}
	}
}
