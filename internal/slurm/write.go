package slurm

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"scalerd/internal/cluster"
	"scalerd/internal/hostlist"
)

// maxArgument is well under Linux's limit of 128 KiB for one argument.
// A fence whose list is longer is built in parts, which Slurm 22.05 refuses.
const maxArgument = 100_000

// Slurm's words for a reservation that isn't there, and for one that is.
const (
	noSuchReservation    = "reservation is invalid"
	duplicateReservation = "Duplicate reservation name"
)

// CreateFence reserves the nodes until the given time. Jobs on them go on.
func (c *Client) CreateFence(ctx context.Context, name string, nodes []string, until time.Time) error {
	lists, err := hostlists(nodes)
	if err := errors.Join(checkFence(name), err); err != nil {
		return err
	}
	_, err = c.run(ctx, scontrol("create", "reservation", "reservationname="+name, "starttime=now", endTime(until),
		"flags=ignore_jobs,overlap", "users=root", "nodes="+lists[0]))
	if refused(err, duplicateReservation) { // a lapsed fence keeps its name until Slurm purges it
		return c.UpdateFence(ctx, name, nodes, until)
	}
	if err != nil {
		return err
	}
	return c.updateEach(ctx, "nodes+=", lists[1:], "reservationname="+name)
}

// UpdateFence gives a fence new nodes and a new end. A node that stays in it is never out of it.
func (c *Client) UpdateFence(ctx context.Context, name string, nodes []string, until time.Time) error {
	lists, err := hostlists(nodes)
	if err := errors.Join(checkFence(name), err); err != nil {
		return err
	}
	fence := "reservationname=" + name
	if len(lists) == 1 {
		_, err := c.run(ctx, scontrol("update", fence, endTime(until), "nodes="+lists[0]))
		return err
	}
	surplus, err := c.fencedBeyond(ctx, name, nodes)
	if err != nil {
		return err
	}
	if _, err := c.run(ctx, scontrol("update", fence, endTime(until))); err != nil {
		return err
	}
	if err := c.updateEach(ctx, "nodes+=", lists, fence); err != nil {
		return err
	}
	return c.updateEach(ctx, "nodes-=", split(surplus), fence)
}

// fencedBeyond returns the nodes that a fence holds beyond those given.
func (c *Client) fencedBeyond(ctx context.Context, name string, nodes []string) ([]string, error) {
	all, err := c.reservations(ctx, c.newMark())
	i := slices.IndexFunc(all, func(r reservation) bool { return r.Name == name })
	if i < 0 {
		return nil, err
	}
	fenced, err := hostlist.Expand(all[i].hosts)
	nodes = slices.Sorted(slices.Values(nodes))
	return slices.DeleteFunc(fenced, func(node string) bool {
		_, stays := slices.BinarySearch(nodes, node)
		return stays
	}), err
}

// LiftFence deletes a fence. One that is already gone is no error.
func (c *Client) LiftFence(ctx context.Context, name string) error {
	if err := checkFence(name); err != nil {
		return err
	}
	_, err := c.run(ctx, scontrol("delete", "reservationname="+name))
	if refused(err, noSuchReservation) {
		return nil
	}
	return err
}

// Command sets the state of nodes, or deletes them.
func (c *Client) Command(ctx context.Context, command cluster.NodeCommand, nodes []string) error {
	settings := []string{"state=" + string(command)}
	switch command {
	case cluster.PowerUp, cluster.PowerDown, cluster.Restore, cluster.Undrain, cluster.Vacate, cluster.Delete:
	case cluster.Evict:
		settings = append(settings, "reason="+cluster.EvictReason)
	default:
		return fmt.Errorf("%q is not a command that scalerd sends to nodes", command)
	}
	if len(nodes) == 0 {
		return nil
	}
	lists, err := hostlists(nodes)
	if err != nil {
		return err
	}
	if command != cluster.Delete {
		return c.updateEach(ctx, "nodename=", lists, settings...)
	}
	for _, hosts := range lists {
		if _, err := c.run(ctx, scontrol("delete", "nodename="+hosts)); err != nil {
			return err
		}
	}
	return nil
}

// Expedite ends the delay that a requeue has put on pending jobs. A job that
// has started or gone meanwhile is no error.
func (c *Client) Expedite(ctx context.Context, jobs []uint32) error {
	for _, id := range jobs {
		_, err := c.run(ctx, scontrol("update", fmt.Sprint("jobid=", id), "starttime=now"))
		if err != nil && !refused(err, "no longer pending", "already finished", "Invalid job id") {
			return anonymous{err, id}
		}
	}
	return nil
}

// anonymous keeps a job's id out of an error, which anyone may come to read.
type anonymous struct {
	cause error
	job   uint32
}

func (a anonymous) Unwrap() error { return a.cause }

func (a anonymous) Error() string {
	// scontrol names a task of an array as 12_3.
	return regexp.MustCompile(fmt.Sprintf(`\b(\d+_\S+|%d\b)`, a.job)).ReplaceAllString(a.cause.Error(), "JOB")
}

func (c *Client) updateEach(ctx context.Context, key string, lists []string, settings ...string) error {
	for _, hosts := range lists {
		if _, err := c.run(ctx, scontrol(slices.Concat([]string{"update"}, settings, []string{key + hosts})...)); err != nil {
			return err
		}
	}
	return nil
}

func checkFence(name string) error {
	if !cluster.IsFence(name) {
		return fmt.Errorf("reservation %q is not scalerd's: a fence's name starts with %q", name, cluster.FencePrefix)
	}
	return nil
}

// endTime is in UTC, as is the clients' environment.
func endTime(t time.Time) string { return "endtime=" + t.UTC().Format("2006-01-02T15:04:05") }

var nodeName = regexp.MustCompile(`^\w[\w.-]*$`)

// hostlists compresses names into as few arguments as will hold them. It
// refuses a name that scontrol would take for several nodes, or for a file.
func hostlists(nodes []string) ([]string, error) {
	if len(nodes) == 0 {
		return nil, errors.New("a fence needs at least one node")
	}
	for _, node := range nodes {
		if !nodeName.MatchString(node) || strings.EqualFold(node, "ALL") {
			return nil, fmt.Errorf("%q is not the name of one node", node)
		}
	}
	return split(nodes), nil
}

func split(nodes []string) []string {
	if len(nodes) == 0 {
		return nil
	}
	if hosts := hostlist.Compress(nodes); len(hosts) <= maxArgument || len(nodes) == 1 {
		return []string{hosts}
	}
	return append(split(nodes[:len(nodes)/2]), split(nodes[len(nodes)/2:])...)
}
