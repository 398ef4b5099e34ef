package demand_test

import (
	"fmt"
	"strings"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/demand"
	"scalerd/internal/nodeset"
)

const gib = 1024

var now = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

type (
	job = cluster.Job
	req = cluster.Request
)

// A site is a cluster under construction.
type site struct {
	demand.Input
	names []string // of its groups
}

func emptySite() *site {
	return &site{Input: demand.Input{Now: now, Slurm: &cluster.Snapshot{Settings: cluster.Settings{CountsMemory: true}}}}
}

// The groups of newSite, and the index of each one's first node.
const (
	spot, od, gpu    = 0, 1, 2
	spot1, od1, gpu1 = 0, 8, 16
)

// newSite has eight spot and eight od nodes in the partition batch, and four
// nodes of four GPUs in the partition gpu. All have 16 CPUs and are off.
func newSite() *site {
	s := emptySite()
	s.group("spot", "batch", 8, cluster.Shape{CPUs: 16, Memory: 64 * gib, Weight: 1, Features: []string{"spot", "x86"}})
	s.group("od", "batch", 8, cluster.Shape{CPUs: 16, Memory: 128 * gib, Weight: 10, Features: []string{"od", "x86"}})
	s.group("gpu", "gpu", 4, cluster.Shape{CPUs: 16, Sockets: 2, Memory: 64 * gib, GRES: []cluster.GRES{{Name: "gpu", Type: "a10", Count: 4}}})
	return s
}

func (s *site) group(name, partition string, count int, shape cluster.Shape) {
	s.names = append(s.names, name)
	s.Groups = append(s.Groups, demand.Group{Nodes: s.nodes(partition, count, shape), Max: count, Room: count})
}

func (s *site) nodes(partition string, count int, shape cluster.Shape) (added nodeset.Set) {
	for range count {
		added.Add(len(s.Slurm.Nodes))
		s.Slurm.Nodes = append(s.Slurm.Nodes, cluster.Node{Shape: &shape})
	}
	s.Slurm.States.Off = s.Slurm.States.Off.Union(added)
	part := s.partition(partition)
	part.Nodes = part.Nodes.Union(added)
	return added
}

func (s *site) partition(name string) *cluster.Partition {
	for i := range s.Slurm.Partitions {
		if s.Slurm.Partitions[i].Name == name {
			return &s.Slurm.Partitions[i]
		}
	}
	s.Slurm.Partitions = append(s.Slurm.Partitions, cluster.Partition{Name: name, Up: true})
	return s.partition(name)
}

// move takes nodes from Off to another state.
func (s *site) move(to *nodeset.Set, nodes ...int) {
	for _, node := range nodes {
		s.Slurm.States.Off.Remove(node)
		to.Add(node)
	}
}

// up brings nodes up, with that many CPUs in use.
func (s *site) up(usedCPUs int, nodes ...int) {
	s.move(&s.Slurm.States.Up, nodes...)
	for _, node := range nodes {
		if s.Slurm.Nodes[node].UsedCPUs = usedCPUs; usedCPUs > 0 {
			s.Slurm.States.Busy.Add(node)
		}
	}
}

func (s *site) reserve(name string, startsIn time.Duration, nodes nodeset.Set) {
	start := now.Add(startsIn)
	s.Slurm.Reservations = append(s.Slurm.Reservations,
		cluster.Reservation{Name: name, Nodes: nodes, Start: start, End: start.Add(time.Hour), Active: startsIn <= 0})
}

func (s *site) pool(openAfter time.Duration, groups ...int) {
	for rank, g := range groups {
		s.Groups[g].Pool, s.Groups[g].Rank, s.Groups[g].OpenAfter = 1, rank, time.Duration(rank)*openAfter
	}
}

// submit queues jobs. A request with no partition goes to batch, or to gpu if it asks for GRES.
func (s *site) submit(jobs ...job) *site {
	for _, j := range jobs {
		r := *j.Request
		if r.Partitions == nil {
			r.Partitions = []string{"batch"}
			if len(r.GRES) > 0 {
				r.Partitions = []string{"gpu"}
			}
		}
		switch r.Memory {
		case cluster.Memory{}:
			r.Memory = cluster.Memory{MiB: 1, Per: cluster.PerCPU}
		case allMemory:
			r.Memory = cluster.Memory{}
		}
		if j.Submit.IsZero() {
			j.Submit = now
		}
		j.ID, j.Tasks, j.Request = uint32(len(s.Slurm.Pending)+1), max(j.Tasks, 1), &r
		s.Slurm.Pending = append(s.Slurm.Pending, j)
	}
	return s
}

// allMemory stands for --mem=0, because submit gives the zero value a default.
var allMemory = cluster.Memory{MiB: -1}

// outcome sums up an estimate, as in "spot=2 od=1 held".
func (s *site) outcome() string {
	result := demand.Estimate(s.Input)
	var words []string
	for g, n := range result.Needed {
		if n != 0 {
			words = append(words, fmt.Sprintf("%s=%d", s.names[g], n))
		}
	}
	for _, u := range result.Unhelped {
		words = append(words, string(u.Cause))
	}
	return strings.Join(words, " ")
}

func one(r req) []job          { return array(1, r) }
func array(n int, r req) []job { return []job{{Tasks: n, Request: &r}} }

func each(requests ...req) (jobs []job) {
	for _, r := range requests {
		jobs = append(jobs, job{Request: &r})
	}
	return jobs
}

func cpus(n int) req  { return req{MaxNodes: 1, Tasks: 1, CPUsPerTask: n} }
func whole(n int) req { return req{MinNodes: n, MaxNodes: n, Exclusive: true} }

func gpus(count int64, per cluster.Per) []cluster.GRESRequest {
	return []cluster.GRESRequest{{GRES: cluster.GRES{Name: "gpu", Count: count}, Per: per}}
}

func memory(gibs int64, per cluster.Per) cluster.Memory {
	return cluster.Memory{MiB: gibs * gib, Per: per}
}
