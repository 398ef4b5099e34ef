package policy

import (
	"errors"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/demand"
	"scalerd/internal/fleet"
	"scalerd/internal/nodeset"
)

// Input is everything that a decision depends on, besides the Memory.
type Input struct {
	Policy *config.Policy
	Now    time.Time
	Slurm  *cluster.Snapshot
	Groups []Facts // one for each of Memory.Roster
}

// Facts are what is known about one group.
type Facts struct {
	Config *config.Group
	Nodes  nodeset.Set
	Cloud  *Cloud // nil if Slurm is the only lever

	roll *roll // of a group whose nodes join, once it has its ghosts
}

// Cloud is the last read of a group from its service. A failed or stale read
// has Err set.
type Cloud struct {
	fleet.Group
	ReadAt  time.Time
	Advice  fleet.Advice
	Service *Service
}

// gone reports whether the service says that it has no such group.
func (c *Cloud) gone() bool {
	refusal, ok := errors.AsType[*fleet.Error](c.Err)
	return ok && refusal.Fault == fleet.NotFound
}

// Service is shared by the groups that have one node limit and take one update
// at a time between them.
type Service struct {
	NodeLimit int // 0 is none
	Unnamed   int
	Busy      string
	Parallel  bool  // each group has its own update slot after all
	Uncounted error // why Unnamed may be too low
}

// decision is the working state of one call of Decide.
type decision struct {
	Input
	memory    *Memory
	groups    []*group
	pools     []pool
	exhausted bool // the month's budget is spent
	overdrawn bool // the nodes that are open or coming would pass a cap

	pending []cluster.Job // as they were packed
	sources []demand.Group
	barred  map[uint32][]int // by job, the groups in which it would pass the budget
	demand  demand.Result

	// inUseByOthers are the nodes in other people's reservations now.
	inUseByOthers nodeset.Set
	// reserved are the nodes in other people's reservations, now or later.
	reserved nodeset.Set
	// roaming says that no fence stops some reservation's jobs. Its name is often a user's, and is not kept.
	roaming bool
	plan    Plan
}

// Decide returns what should be done. It changes neither of its arguments:
// Memory.Observe comes before it, and Memory.Did after each action is taken.
func Decide(in Input, memory *Memory) Plan { return newDecision(in, memory).run() }

func (d *decision) run() Plan {
	d.each(d.assessHealth)
	d.each(d.fenceLeavers)
	d.estimateDemand()
	d.lookAhead()
	d.each(d.wishSpares)
	d.each(d.wishLimits)
	d.shareClusterLimits()
	d.each(d.holdCeiling)
	d.each(d.chooseWakes)
	d.each(d.steerPool)
	d.each(d.backOff)
	d.holdBudget()
	d.each(d.bindLate)
	d.updateClouds()
	d.each(d.powerUp)
	d.each(d.retireIdle)
	d.each(d.endInstances)
	d.each(d.retireDead)
	d.each(d.moveJobs)
	d.each(d.repair)
	d.each(d.dropAbsent)
	d.moveFences()

	return d.publish()
}

func newDecision(in Input, memory *Memory) *decision {
	in = memory.withGhosts(in, memory.callRolls(in))
	d := &decision{Input: in, memory: memory, groups: make([]*group, len(in.Groups)), barred: map[uint32][]int{}}
	d.plan = Plan{
		At: in.Now, Unreadable: in.Slurm.Unreadable,
		Actions: []Action{}, Unhelped: []Unhelped{}, Notices: []Notice{},
	}
	if perMonth := in.Policy.Budget.PerMonth; perMonth > 0 {
		d.exhausted = memory.Spend.Months[monthOf(in.Now)] >= perMonth
	}
	for i, facts := range in.Groups {
		d.groups[i] = d.newGroup(facts)
		d.groups[i].index = i
	}
	d.joinPools()
	d.priceGroups()
	d.sortReservations()
	return d
}

func (d *decision) each(step func(*group)) {
	for _, g := range d.groups {
		step(g)
	}
}

func (d *decision) publish() Plan {
	d.noteRights()
	d.noteClusterLimits()
	d.plan.Groups = make([]GroupPlan, 0, len(d.groups))
	for _, g := range d.groups {
		if g.mem.Removed {
			continue
		}
		d.noteCloud(g)
		d.noteNodes(g)
		d.noteSuspendTime(g)
		d.noteLearning(g)
		d.noteLate(g)
		d.findOrphans(g)
		d.countStuck(g)
		d.plan.Groups = append(d.plan.Groups, d.describe(g))
	}
	d.plan.Budget = d.describeBudget()
	sortActions(d.plan.Actions)
	return d.plan
}
