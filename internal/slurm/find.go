package slurm

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"scalerd/internal/cluster"
)

// ErrNoJob means that Slurm shows this user no such job.
var ErrNoJob = errors.New("no such job")

// JobName is a job as users name it: 123, an array's task 123_4, or a
// heterogeneous job's component 123+1.
type JobName struct {
	id        uint32
	separator string
	index     uint32
}

var jobNamePattern = regexp.MustCompile(`^(\d+)(?:([_+])(\d+)|_\[[\d,:%.-]+\]?)?$`)

// ParseJobName also takes 123_[4-9], as squeue prints an array's waiting tasks, for the array.
func ParseJobName(text string) (JobName, error) {
	if parts := jobNamePattern.FindStringSubmatch(strings.TrimSpace(text)); parts != nil {
		id, idErr := strconv.ParseUint(parts[1], 10, 31)
		index, indexErr := strconv.ParseUint("0"+parts[3], 10, 31)
		if idErr == nil && indexErr == nil && id > 0 {
			return JobName{uint32(id), parts[2], uint32(index)}, nil
		}
	}
	return JobName{}, fmt.Errorf("%.40q is not a job id; give one such as 123, 123_4 or 123+1", text)
}

func (n JobName) String() string {
	if n.separator == "" {
		return fmt.Sprint(n.id)
	}
	return fmt.Sprint(n.id, n.separator, n.index)
}

// Found is the row of the queue that a name stands for.
type Found struct {
	ID     uint32
	Ahead  int // waiting tasks of the same row that come before it
	State  string
	Reason string
	Nodes  string // a hostlist
}

// Waiting reports whether the job is queued, with no nodes.
func (f Found) Waiting() bool { return isWaiting(f.State) }

// Find looks up a job, even one that has just ended. Of a whole array it
// returns the next task that waits, or else one that has not ended.
func (c *Client) Find(ctx context.Context, name JobName) (Found, error) {
	m := c.newMark()
	fields := []string{"JobID", "ArrayTaskID", "HetJobOffset", "State", "Reason", "NodeList"}
	text, err := c.run(ctx, call{
		program: "squeue",
		args:    []string{"--all", "--local", "--noheader", "--states=all", "--sort=i", fmt.Sprint("--jobs=", name.id)},
		env:     []string{"SQUEUE_FORMAT2=" + m.format(fields)},
	})
	if refused(err, "Invalid job id") {
		return Found{}, ErrNoJob
	} else if err != nil {
		return Found{}, err
	}
	var best Found
	for row := make([]string, len(fields)); text != ""; {
		var v values
		var ok bool
		if text, ok = m.cutRow(text, row); !ok {
			return Found{}, fmt.Errorf("squeue: %w", errCut)
		}
		found := Found{ID: uint32(v.number(row[0])), State: row[3], Reason: row[4], Nodes: row[5]}
		named := name.separator == "" || name.separator == "+" && row[2] == fmt.Sprint(name.index)
		if name.separator == "_" && orEmpty(row[1]) != "" {
			found.Ahead, named = v.tasksBefore(row[1], int(name.index))
		}
		if v.err != nil {
			return Found{}, fmt.Errorf("squeue: %w", v.err)
		}
		if named && found.interest() > best.interest() {
			best = found
		}
	}
	if best.ID == 0 {
		return Found{}, ErrNoJob
	}
	return best, nil
}

// interest ranks rows by how much there is to explain.
func (f Found) interest() int {
	switch {
	case f.ID == 0:
		return 0
	case f.Waiting():
		return 4
	case f.State == "CONFIGURING":
		return 3
	case f.State == "RUNNING":
		return 2
	}
	return 1
}

// ReadVisible is Read for a user from whom PrivateData may hide jobs and
// reservations. A partial snapshot is fit to explain, and never to act on.
func (c *Client) ReadVisible(ctx context.Context) (s *cluster.Snapshot, partial bool, err error) {
	if s, err = c.Read(ctx); !errors.Is(err, ErrHidden) {
		return s, false, err
	}
	s, err = (&Client{run: c.run, uid: c.uid, newMark: c.newMark, mayMiss: []string{"jobs", "reservations"}}).Read(ctx)
	return s, true, err
}
