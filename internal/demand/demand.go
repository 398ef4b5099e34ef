// Package demand works out which nodes the pending jobs would take.
package demand

import (
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/nodeset"
)

// Input is a cluster, and the groups that can give it more nodes.
type Input struct {
	Now    time.Time
	Slurm  *cluster.Snapshot
	Groups []Group
	// TooDear lists, by job, the groups that may give it no new node.
	TooDear map[uint32][]int
}

// Group is a source of nodes. Nodes beyond those that Slurm has now are taken
// to be like its last one, and to be in the same partitions.
type Group struct {
	Nodes nodeset.Set
	// Max is the most nodes that it can ever have: a job that needs more is TooBig.
	Max int
	// Room is how many more nodes it may start now. A job goes to a group with
	// room if it can; what fits nowhere is still Needed, in its first choice.
	Room int

	// Groups with the same Pool above 0 are tried by Rank, lowest first, and not
	// by Slurm's weights, and one job's new nodes all come from one of them. A
	// job that an earlier group of the pool could ever hold gets new nodes from
	// this one only once it has waited for OpenAfter.
	Pool      int
	Rank      int
	OpenAfter time.Duration
}

// Result is where the pending jobs would go if every fence were lifted.
type Result struct {
	// Needed is, for each group, the nodes that runnable jobs would take beyond
	// those up or booting, before any limit.
	Needed []int
	// Claims account for all of Needed, in the order in which Slurm tries jobs.
	Claims []Claim
	// Filled are the nodes, up or booting, on which pending jobs would land.
	Filled nodeset.Set
	// Unhelped has one entry for each pending job that no new node would start.
	Unhelped []Unhelped
}

// Claim is a job's call for new nodes from one group. A job that spans groups
// makes one claim on each, next to each other.
type Claim struct {
	Job   *cluster.Job
	Group int
	// Nodes are of use only together. Repeat says how many times they are asked
	// for, which is more than once only for an array.
	Nodes  int
	Repeat int
	// Off lists the nodes picked, of those that Slurm has and that are off or
	// stopping. It falls short of Nodes * Repeat when the group must grow first.
	Off []int
	// Beside lists the nodes, up or booting, that a job of several nodes would
	// take with the new ones. Only its first claim has them.
	Beside []int
	// Overflow marks a claim for which no group had room. It picks no nodes.
	Overflow bool
}

// Unhelped is a pending job that buys nothing.
type Unhelped struct {
	Job   *cluster.Job
	Cause Cause
}

// Cause says why more nodes wouldn't start a job.
type Cause string

// The causes.
const (
	Held          Cause = "held"
	Dependency    Cause = "dependency"
	BeginTime     Cause = "begin-time"
	Licenses      Cause = "licenses"
	Limit         Cause = "limit" // of a QOS, association or partition
	ArrayThrottle Cause = "array-throttle"
	Reservation   Cause = "reservation"
	PartitionDown Cause = "partition-down"
	NodeBusy      Cause = "node-busy" // a node that it names is taken or out of service
	TooBig        Cause = "too-big"
	NoGroup       Cause = "no-group" // only nodes outside every group suit it
	UnknownReason Cause = "unknown-reason"
)

// Estimate packs the runnable pending jobs onto the free room of nodes that are
// up or booting, and then onto new nodes.
func Estimate(in Input) Result {
	result := Result{Needed: make([]int, len(in.Groups))}
	if len(in.Slurm.Pending) == 0 {
		return result
	}
	p := packer{Input: in, result: result}
	p.packQueue()
	return p.result
}
