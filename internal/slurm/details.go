package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// detail is what "scontrol show jobs" tells of a request and squeue doesn't.
// To squeue, "-n12" and "-N1 -n12" are the same job.
type detail struct {
	known        bool
	anyNodeCount bool // the job set no upper limit on its nodes
	memoryPerCPU bool
	tasksPerGPU  int
	excluded     string // 22.05's squeue has no column for it
}

// detailCache spares the controller that listing, which is five times as long
// as squeue's, until a job is new or may have been edited.
type detailCache struct {
	taken time.Time
	byJob map[uint32]detail
	// doubtful holds the jobs that the listing left unclear, and when each was last asked about alone.
	doubtful map[uint32]time.Time
}

const (
	detailsLast = time.Minute
	// maxAlone bounds the calls about single jobs in one read. The rest get their turn in the next.
	maxAlone = 16
)

// detailsOf returns details that cover the jobs.
func (c *Client) detailsOf(ctx context.Context, jobs []uint32, m mark, now time.Time) (map[uint32]detail, error) {
	fresh := now.Sub(c.details.taken) < detailsLast
	for _, id := range jobs {
		_, cached := c.details.byJob[id]
		fresh = fresh && cached
	}
	if !fresh {
		if err := c.listDetails(ctx, jobs, m, now); err != nil {
			return nil, err
		}
	}
	return c.details.byJob, c.askAlone(ctx, m, now)
}

func showJobs(m mark, what ...string) call {
	show := scontrol(append([]string{"--all", "--oneliner", "show"}, what...)...)
	show.env = []string{m.timeFormat()}
	return show
}

func (c *Client) listDetails(ctx context.Context, jobs []uint32, m mark, now time.Time) error {
	list, err := ask(ctx, c, showJobs(m, "jobs"), func(text string) (detailList, error) { return parseDetails(text, m) })
	if errors.Is(err, errTooMuch) { // users can make it as long as they like
		list = detailList{byJob: map[uint32]detail{}, inDoubt: true}
	} else if err != nil {
		return err
	}
	doubtful := map[uint32]time.Time{}
	for _, id := range jobs {
		if _, ok := list.byJob[id]; !ok {
			list.byJob[id] = c.details.byJob[id]
			if list.inDoubt {
				doubtful[id] = c.details.doubtful[id]
			}
		}
	}
	c.details = detailCache{taken: now, byJob: list.byJob, doubtful: doubtful}
	return nil
}

// askAlone settles the doubtful jobs that have waited longest for it.
func (c *Client) askAlone(ctx context.Context, m mark, now time.Time) error {
	asked := c.details.doubtful
	ids := slices.SortedFunc(maps.Keys(asked), func(a, b uint32) int { return cmp.Or(asked[a].Compare(asked[b]), cmp.Compare(a, b)) })
	for _, id := range ids[:min(len(ids), maxAlone)] {
		if now.Sub(asked[id]) < detailsLast {
			break
		}
		d, err := ask(ctx, c, showJobs(m, "job", fmt.Sprint(id)), func(text string) (detail, error) { return parseAlone(text, id, m) })
		if err != nil && !refused(err, "Invalid job id") {
			return anonymous{err, id}
		}
		c.details.byJob[id], asked[id] = d, now
	}
	return nil
}

type detailList struct {
	byJob   map[uint32]detail
	inDoubt bool // jobs were left out
}

const jobStart = "\nJobId="

// parseDetails finds each job by the mark on its SubmitTime, which the wanted
// fields follow. Its id comes earlier, between texts that users choose. Where
// more than one id stands between two marks, both jobs are left out.
func parseDetails(text string, m mark) (detailList, error) {
	list := detailList{byJob: map[uint32]detail{}}
	if strings.HasPrefix(text, "No jobs in the system") {
		return list, nil
	}
	head, text, more := cutAtSubmitTime(text, m)
	if !more || !strings.HasPrefix(head, jobStart[1:]) || !strings.HasSuffix(text, "\n") {
		return list, errCut
	}
	for head = head[len(jobStart)-1:]; more; {
		var between, after string
		if between, after, more = cutAtSubmitTime(text, m); !more {
			between = text[:len(text)-1] + jobStart
		}
		record, nextHead, _ := strings.Cut(between, jobStart)
		word, _, _ := strings.Cut(head, " ")
		id, err := strconv.ParseUint(word, 10, 32)
		if err != nil || strings.Contains(head, jobStart) || strings.Contains(nextHead, jobStart) {
			list.inDoubt = true
		} else {
			list.byJob[uint32(id)] = parseDetail(record)
		}
		head, text = nextHead, after
	}
	return list, nil
}

// parseAlone reads the first record, which is the job's own even in an array.
func parseAlone(text string, id uint32, m mark) (detail, error) {
	head, record, found := cutAtSubmitTime(text, m)
	if !found || !strings.HasPrefix(head, jobStart[1:]) || !strings.HasSuffix(record, "\n") {
		return detail{}, errCut
	}
	if valueOf(head, jobStart[1:]) != fmt.Sprint(id) {
		return detail{}, nil
	}
	if first, _, more := cutAtSubmitTime(record, m); more {
		record, _, _ = cutLast(first, jobStart)
	}
	return parseDetail(strings.TrimSuffix(record, "\n")), nil
}

func cutAtSubmitTime(text string, m mark) (before, after string, found bool) {
	for at := 0; ; at += len(m) {
		i := strings.Index(text[at:], string(m))
		if i < 0 {
			return "", "", false
		}
		if at += i; strings.HasSuffix(strings.TrimRight(text[:at], "0123456789"), " SubmitTime=") {
			return text[:at], text[at:], true
		}
	}
}

func parseDetail(record string) detail {
	// The job's command and comment come after these fields.
	fields, _, _ := strings.Cut(record, " MinTmpDiskNode=")
	nodes := valueOf(fields, " NumNodes=")
	if nodes == "" {
		return detail{}
	}
	d := detail{
		known:        true,
		anyNodeCount: !strings.Contains(nodes, "-"),
		memoryPerCPU: strings.Contains(fields, " MinMemoryCPU="),
		excluded:     strings.Clone(valueOf(fields, " ExcNodeList=")), // or the cache would keep the whole listing
	}
	d.tasksPerGPU = tasksPerGPU(record)
	return d
}

// tasksPerGPU looks past the job's command and comment, which may hold the same
// words. A batch job's StdOut follows them; any other's comment ends in a space.
func tasksPerGPU(record string) int {
	const key = " NtasksPerTRES="
	if !strings.Contains(record, key) { // most jobs have none
		return 0
	}
	if _, after, batch := cutLast(record, " StdOut="); batch {
		record = after
	} else if strings.HasSuffix(record, "  ") {
		return 0
	}
	_, value, _ := cutLast(record, key)
	value, rest, _ := strings.Cut(value, " ")
	if rest != "" && !strings.Contains(rest, "=") {
		return 0
	}
	tasks, _ := strconv.ParseUint(value, 10, 16)
	return int(tasks)
}
