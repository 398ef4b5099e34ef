package slurm

import (
	"strings"
	"testing"

	"scalerd/internal/cluster"
)

// fuzzOutput splices text into one client's real output, which keeps inputs
// short. The read must fail, or give a snapshot that holds together.
func fuzzOutput(f *testing.F, name string) {
	var clusters []*recorded
	for i, version := range versions {
		clusters = append(clusters, load(f, version))
		clusters[i].answerAlone()
		whole := clusters[i].outputs[name]
		for at := 0; at < len(whole); at += len(whole)/8 + 1 {
			f.Add(uint8(i), uint16(at), uint8(3), whole[at/2:min(len(whole), at/2+40)])
		}
	}
	f.Fuzz(func(t *testing.T, version uint8, at uint16, drop uint8, text string) {
		r := clusters[int(version)%len(clusters)].copy()
		whole := r.outputs[name]
		from := int(at) % len(whole)
		r.outputs[name] = whole[:from] + text + whole[min(len(whole), from+int(drop)):]
		if s, err := r.client().Read(t.Context()); err == nil {
			checkSnapshot(t, s)
		}
	})
}

func checkSnapshot(t *testing.T, s *cluster.Snapshot) {
	for i, n := range s.Nodes {
		if n.Shape == nil || n.Shape.Memory < 0 || n.SuspendTime < 0 || i > 0 && n.Name == s.Nodes[i-1].Name {
			t.Errorf("node %+v, of the shape %+v", n, n.Shape)
		}
	}
	for _, p := range s.Partitions {
		if p.MaxTime < 0 {
			t.Errorf("partition %+v", p)
		}
	}
	for _, job := range s.Pending {
		if r := job.Request; job.Tasks < 1 || r.MinNodes < 1 || r.CPUs < 1 || r.Tasks < 1 || r.TimeLimit < 0 || r.Memory.MiB < 0 {
			t.Errorf("job %+v asks for %+v", job, r)
		}
	}
	for _, job := range s.Running {
		for _, n := range job.Nodes {
			if n >= len(s.Nodes) || !s.States.Busy.Has(n) {
				t.Errorf("job %+v holds a node that isn't busy", job)
			}
		}
	}
}

func FuzzQueue(f *testing.F)        { fuzzOutput(f, "squeue") }
func FuzzJobs(f *testing.F)         { fuzzOutput(f, "jobs") }
func FuzzNodes(f *testing.F)        { fuzzOutput(f, "nodes") }
func FuzzPartitions(f *testing.F)   { fuzzOutput(f, "partitions") }
func FuzzReservations(f *testing.F) { fuzzOutput(f, "reservations") }
func FuzzConfig(f *testing.F)       { fuzzOutput(f, "config") }

func FuzzValues(f *testing.F) {
	for _, seed := range []string{
		"1,4,10-900:3%5", "gpu:a10:4(S:0-1),fpga:2K", "cpu=2,gres/gpu=2", "1-02:00:00", "1.5G", "12_[4-9]", "600 sec",
		"0-9223372036854775807", "9999999999", "9999999999 sec", "1:1:1:1:1:1:1",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var array, v values
		if tasks, throttle := array.arrayTasks(text); array.err == nil && (tasks < 1 || throttle < 0) {
			t.Errorf("%d tasks, %d at a time", tasks, throttle)
		}
		if v.limit(text) < 0 || v.suspendTime(text) < 0 || v.seconds(text) < 0 || v.mebibytes(text) < 0 {
			t.Error("an amount is negative")
		}
		for _, g := range append(v.nodeGRES(text), v.jobGRES(text)...) {
			if g.Count < 1 {
				t.Errorf("got %+v", g)
			}
		}
		if name, err := ParseJobName(text); err == nil && strings.Trim(name.String(), "0123456789_+") != "" {
			t.Errorf("the job is named %q", name)
		}
	})
}
