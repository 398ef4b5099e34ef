package replay

import (
	"slices"
	"strconv"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/config"
	"scalerd/internal/control"
	"scalerd/internal/nodeset"
	"scalerd/internal/policy"
)

// longestBacklog is how many jobs beyond the cap the policy is shown. More would
// cost time in every cycle, and get no node.
const longestBacklog = 256

// daemon stands where the controller does: it hands the model's snapshot to the
// policy, and carries out the plan.
type daemon struct {
	model  *model
	input  policy.Input
	memory policy.Memory
	// late adds a cycle in every second in which something happens while a job
	// is queued, so that nodes wake at the same moment as without scalerd.
	late bool
}

func newDaemon(m *model, group config.Group) *daemon {
	group.Provider, group.Mode, group.Nodes = config.ProviderSlurm, config.ModeOn, ""
	p := config.Defaults()
	p.Groups = []config.Group{group}
	return &daemon{model: m, late: group.Binding == config.BindLate, input: policy.Input{
		Policy: &p, Slurm: new(cluster.Snapshot),
		Groups: []policy.Facts{{Config: &p.Groups[0], Nodes: m.snapshot.Partitions[0].Nodes}},
	}}
}

func (d *daemon) cycle() {
	if watch := d.model.Watch; watch != nil {
		defer watch(&d.memory)
	}
	now := d.model.clock()
	d.model.liftFences(func(r cluster.Reservation) bool { return !r.End.After(now) })
	for range control.MaxFollowUps + 1 {
		d.read(now)
		d.memory.Observe(d.input)
		moved := false
		for _, action := range policy.Decide(d.input, &d.memory).Actions {
			d.act(action)
			d.memory.Did(action, now)
			moved = moved || action.Lease != nil
		}
		if !moved {
			return
		}
		d.model.schedule()
	}
}

func (d *daemon) read(now time.Time) {
	s := d.input.Slurm
	*s = d.model.snapshot
	s.Pending = s.Pending[:min(len(s.Pending), d.model.fitting+longestBacklog)]
	d.input.Now, s.Taken = now, now
}

func (d *daemon) act(action policy.Action) {
	m := d.model
	var nodes nodeset.Set
	for _, name := range action.Nodes {
		number, _ := strconv.Atoi(name[len(action.Group)+1:]) // the model named it
		nodes.Add(number - 1)
	}
	switch {
	case action.Kind == policy.PowerUp:
		for i := range nodes.All() {
			m.powerUp(i)
		}
	case action.Kind == policy.PowerDown:
		for i := range nodes.All() {
			m.powerDown(i)
		}
	case action.Lease != nil:
		m.liftFences(func(r cluster.Reservation) bool { return r.Name == action.Lease.Name })
		if !nodes.Empty() {
			fence := cluster.Reservation{Name: action.Lease.Name, Nodes: nodes, Start: d.input.Now, End: action.Lease.Until, Active: true}
			m.snapshot.Reservations = append(m.snapshot.Reservations, fence)
			m.fenced = m.fenced.Union(nodes)
		}
	}
}

func (m *model) liftFences(lift func(cluster.Reservation) bool) {
	before := len(m.snapshot.Reservations)
	if m.snapshot.Reservations = slices.DeleteFunc(m.snapshot.Reservations, lift); len(m.snapshot.Reservations) == before {
		return
	}
	m.fenced = nil
	for _, r := range m.snapshot.Reservations {
		m.fenced = m.fenced.Union(r.Nodes)
	}
}
