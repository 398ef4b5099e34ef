package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"scalerd/internal/cluster"
)

// Slurm is the controller as scalerd's Slurm client sees it.
type Slurm struct{ c *Cluster }

// Slurm returns scalerd's way to the controller.
func (c *Cluster) Slurm() Slurm { return Slurm{c} }

// Reservation keeps new jobs off its nodes.
type Reservation struct {
	Name        string
	Nodes       []string
	Start, End  time.Time
	Maintenance bool
}

// LeavingReason is the one that power_down_asap gives a node.
const LeavingReason = "POWER_DOWN_ASAP"

var errNoReservation = errors.New("requested reservation is invalid")

// ask serves a call unless the controller is restarting.
func (s Slurm) ask(call Call, do func() error) error {
	return s.c.serve(call, func() error {
		if s.c.now.Before(s.c.awayUntil) {
			return errors.New("unable to contact slurm controller")
		}
		return do()
	})
}

// write serves a call that needs an administrator's rights. The event is told
// first, with the cluster as the call found it.
func (s Slurm) write(call Call, event Event, do func([]*node) error) error {
	return s.ask(call, func() error {
		if i := s.c.reservation(event.Fence); i >= 0 {
			event.Renewal = slices.Equal(s.c.reservations[i].Nodes, event.Nodes)
		}
		s.c.emit(event)
		if s.c.spec.NoRights {
			return errors.New("access/permission denied")
		}
		nodes, err := s.c.lookUp(event.Nodes)
		if err != nil {
			return err
		}
		if event.Kind == FenceAsked && !event.Until.After(s.c.now) {
			return errors.New("invalid time specified")
		}
		s.c.changed()
		return do(nodes)
	})
}

// CreateFence makes a reservation that starts now.
func (s Slurm) CreateFence(_ context.Context, name string, nodes []string, until time.Time) error {
	return s.write(CreateFence, Event{Kind: FenceAsked, Fence: name, Nodes: nodes, Until: until}, func([]*node) error {
		if s.c.spec.NoReservations {
			return errors.New("access/permission denied")
		}
		return s.c.reserve(Reservation{Name: name, Nodes: nodes, Start: s.c.now, End: until})
	})
}

// UpdateFence sets a reservation's nodes and end.
func (s Slurm) UpdateFence(_ context.Context, name string, nodes []string, until time.Time) error {
	return s.write(UpdateFence, Event{Kind: FenceAsked, Fence: name, Nodes: nodes, Until: until}, func([]*node) error {
		i := s.c.reservation(name)
		if i < 0 || len(nodes) == 0 {
			return errNoReservation
		}
		s.c.reservations[i].Nodes, s.c.reservations[i].End = slices.Clone(nodes), until
		return nil
	})
}

// LiftFence deletes a reservation.
func (s Slurm) LiftFence(_ context.Context, name string) error {
	return s.write(LiftFence, Event{Kind: LiftAsked, Fence: name}, func([]*node) error { return s.c.unreserve(name) })
}

// Command sets the state of nodes.
func (s Slurm) Command(_ context.Context, command cluster.NodeCommand, names []string) error {
	return s.write(CommandNodes, Event{Kind: CommandAsked, Command: command, Nodes: names}, func(nodes []*node) error {
		for _, n := range nodes {
			switch command {
			case cluster.PowerUp: // lost on a node that is stopping
				s.c.wake(n, n.group.Fixed || !s.c.spec.PowerUpIgnored)
			case cluster.Evict:
				s.c.drain(n, cluster.EvictReason, ByScalerd)
			case cluster.Undrain:
				if n.drained = false; !n.down {
					s.c.setReason(n, "")
				}
			case cluster.PowerDown, cluster.Restore:
				if n.leaving = true; !n.drained && command == cluster.PowerDown {
					s.c.setReason(n, LeavingReason)
				}
				if n.power == Off || n.power == Stopping {
					s.c.stop(n)
				}
			case cluster.Vacate:
				if err := s.c.vacate(n); err != nil {
					return err
				}
			case cluster.Delete:
				if err := s.c.deleteNode(n); err != nil {
					return err
				}
			default:
				return fmt.Errorf("invalid node state %q", command)
			}
		}
		return nil
	})
}

// Expedite makes pending jobs eligible now.
func (s Slurm) Expedite(_ context.Context, jobs []uint32) error {
	return s.write(ExpediteJobs, Event{Kind: ExpediteAsked}, func([]*node) error {
		for _, j := range s.c.pending {
			if slices.Contains(jobs, j.id) && j.eligible.After(s.c.now) {
				kind := JobExpedited
				if j.restarts == 0 {
					kind = BeginOverruled
				}
				s.c.emit(Event{Kind: kind, Job: j.id})
				j.eligible = s.c.now
			}
		}
		return nil
	})
}

func (c *Cluster) reservation(name string) int {
	return slices.IndexFunc(c.reservations, func(r Reservation) bool { return r.Name == name })
}

func (c *Cluster) reserve(r Reservation) error {
	if c.reservation(r.Name) >= 0 {
		return fmt.Errorf("duplicate reservation name %q", r.Name)
	}
	if len(r.Nodes) == 0 {
		return errNoReservation
	}
	r.Nodes = slices.Clone(r.Nodes)
	c.reservations = append(c.reservations, r)
	return nil
}

func (c *Cluster) unreserve(name string) error {
	i := c.reservation(name)
	if i < 0 {
		return errNoReservation
	}
	c.reservations = slices.Delete(c.reservations, i, i+1)
	return nil
}
