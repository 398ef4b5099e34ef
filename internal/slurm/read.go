package slurm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"scalerd/internal/cluster"
	"scalerd/internal/nodeset"
)

// reading is what Slurm's clients said in one read.
type reading struct {
	conf         config
	reservations []reservation
	partitions   []partition
	nodes        []node
	index        nodeIndex
	queue        *queue
}

// Read returns a whole snapshot or an error, never a part. It makes six calls,
// whatever the cluster's size; one more if a pending job needs a detail that is
// not yet known, and up to maxAlone if jobs' texts imitate records; and one more
// if the user's rights depend on accounting.
func (c *Client) Read(ctx context.Context) (*cluster.Snapshot, error) {
	c.reading.Lock()
	defer c.reading.Unlock()
	s, m := &cluster.Snapshot{Taken: time.Now()}, c.newMark()
	var r reading
	if err := c.readSettings(ctx, m, &r); err != nil {
		return nil, err
	}
	if err := c.readWork(ctx, m, &r); err != nil {
		return nil, err
	}
	if err := r.place(s, r.index); err != nil {
		return nil, err
	}
	if err := c.addJobs(ctx, s, r.queue); err != nil {
		return nil, err
	}
	exempt, err := r.exemptByName(s, r.index)
	if err != nil {
		return nil, err
	}
	s.States.Exempt = s.States.Exempt.Union(exempt, exemptByState(r.conf.exemptStates, r.nodes, s.Reservations))
	return s, nil
}

// ask makes a call and parses its output.
func ask[T any](ctx context.Context, c *Client, what call, parse func(string) (T, error)) (parsed T, err error) {
	text, err := c.run(ctx, what)
	if err != nil {
		return parsed, err
	}
	if parsed, err = parse(text); err != nil {
		err = fmt.Errorf("%v: %w", what, err)
	}
	return parsed, err
}

// readSettings comes first, so that any fence it sees was standing when nodes and jobs were read.
func (c *Client) readSettings(ctx context.Context, m mark, r *reading) error {
	calls, ctx := errgroup.WithContext(ctx)
	calls.Go(func() (err error) {
		r.reservations, err = c.reservations(ctx, m)
		return err
	})
	calls.Go(func() (err error) {
		if r.conf, err = ask(ctx, c, scontrol("show", "config"), parseConfig); err != nil {
			return err
		}
		return c.checkRights(ctx, &r.conf)
	})
	return calls.Wait()
}

func (c *Client) readWork(ctx context.Context, m mark, r *reading) error {
	calls, ctx := errgroup.WithContext(ctx)
	calls.Go(func() (err error) {
		r.partitions, err = ask(ctx, c, partitionsCall, parsePartitions)
		return err
	})
	calls.Go(func() error {
		var err error
		if r.nodes, err = c.readNodes(ctx); err != nil {
			return err
		}
		r.index = newNodeIndex(r.nodes)
		// Jobs come after nodes, or one that starts in between would both wait and fill a node.
		q, list := newQueue(m, r.index, &r.conf, c.lastQueue), jobsCall(m)
		list.digest = q.digest
		r.queue, err = ask(ctx, c, list, q.finish)
		return err
	})
	return calls.Wait()
}

func (c *Client) readNodes(ctx context.Context) ([]node, error) {
	var listing, oneLiner string
	calls, ctx := errgroup.WithContext(ctx)
	calls.Go(func() (err error) {
		listing, err = c.run(ctx, nodesCall)
		return err
	})
	calls.Go(func() (err error) {
		oneLiner, err = c.run(ctx, oneLinerCall)
		return err
	})
	if err := calls.Wait(); err != nil {
		return nil, err
	}
	nodes, err := parseNodes(listing, oneLiner)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", nodesCall, err)
	}
	return nodes, nil
}

// place fills in the snapshot's settings, nodes, partitions and reservations.
func (r *reading) place(s *cluster.Snapshot, index nodeIndex) error {
	s.Settings = r.conf.Settings
	suspendTimes := make([]time.Duration, len(r.nodes)) // the longest of each node's partitions
	for _, p := range r.partitions {
		nodes, unknown, err := index.find(p.hosts)
		if unknown != "" {
			err = r.conf.missing(unknown)
		}
		if err != nil {
			return fmt.Errorf("partition %s: %w", p.Name, err)
		}
		p.Nodes = nodeset.Of(nodes...)
		s.Partitions = append(s.Partitions, p.Partition)
		s.Settings.ResumeTimeout = max(s.Settings.ResumeTimeout, p.resumeTimeout)
		s.Settings.SuspendTimeout = max(s.Settings.SuspendTimeout, p.suspendTimeout)
		for _, i := range nodes {
			suspendTimes[i] = max(suspendTimes[i], p.suspendTime)
		}
		if slices.Contains(r.conf.exemptPartitions, p.Name) {
			s.States.Exempt = s.States.Exempt.Union(p.Nodes)
		}
	}
	for _, res := range r.reservations {
		nodes, _, err := index.find(res.hosts) // a node that was since removed is in no reservation
		if err != nil {
			return fmt.Errorf("a reservation's nodes: %w", err)
		}
		res.Nodes = nodeset.Of(nodes...)
		s.Reservations = append(s.Reservations, res.Reservation)
	}
	s.Nodes = make([]cluster.Node, len(r.nodes))
	for i := range r.nodes {
		n := &r.nodes[i]
		n.SuspendTime = cmp.Or(n.SuspendTime, suspendTimes[i], r.conf.suspendTime)
		if n.SuspendTime == never || r.conf.NoPowerSaving {
			n.SuspendTime = 0
		}
		s.Nodes[i] = n.Node
		addState(&s.States, i, n)
	}
	return nil
}

// missing explains why a partition has a node that was not listed.
func (c *config) missing(node string) error {
	if strings.HasPrefix(c.Version, "22.") && !slices.Contains(c.privateData, "cloud") {
		return fmt.Errorf("%w: Slurm %s doesn't list cloud nodes that are off, such as %s; add PrivateData=cloud to slurm.conf", ErrHidden, c.Version, node)
	}
	return fmt.Errorf("scontrol did not list its node %s: the nodes changed during the read, or the output was cut short", node)
}

func (c *Client) addJobs(ctx context.Context, s *cluster.Snapshot, q *queue) error {
	c.lastQueue = q.size()
	if unclear := q.unclear(); len(unclear) > 0 {
		details, err := c.detailsOf(ctx, unclear, q.mark, s.Taken)
		if err != nil {
			return err
		}
		q.clarify(details)
		s.Detailed = c.details.taken.Equal(s.Taken)
	}
	s.Pending, s.Running, s.Unreadable = q.inOrder(s.Partitions), q.running, q.unreadable
	for i := range s.Running {
		for _, n := range s.Running[i].Nodes {
			s.States.Busy.Add(n)
		}
	}
	return nil
}
