package slurm

import (
	"context"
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
}

const detailsLast = time.Minute

// detailsOf returns details that cover the jobs, with at most one call.
func (c *Client) detailsOf(ctx context.Context, jobs []uint32, m mark, now time.Time) (map[uint32]detail, error) {
	fresh := now.Sub(c.details.taken) < detailsLast
	for _, id := range jobs {
		_, cached := c.details.byJob[id]
		fresh = fresh && cached
	}
	if fresh {
		return c.details.byJob, nil
	}
	show := scontrol("--all", "--oneliner", "show", "jobs")
	show.env = []string{m.timeFormat()}
	byJob, err := ask(ctx, c, show, func(text string) (map[uint32]detail, error) { return parseDetails(text, m) })
	if err != nil {
		return nil, err
	}
	for _, id := range jobs {
		if _, ok := byJob[id]; !ok {
			byJob[id] = detail{} // asking again wouldn't help
		}
	}
	c.details = detailCache{taken: now, byJob: byJob}
	return byJob, nil
}

// parseDetails finds each job by the mark on its SubmitTime, which the wanted
// fields follow. Its id comes earlier, between texts that users choose, so a
// job is left out if more than one id stands there.
func parseDetails(text string, m mark) (map[uint32]detail, error) {
	byJob := map[uint32]detail{}
	if strings.HasPrefix(text, "No jobs in the system") {
		return byJob, nil
	}
	if !strings.HasPrefix(text, "JobId=") || !strings.HasSuffix(text, "\n") {
		return nil, errCut
	}
	for first := true; ; first = false {
		before, after, found := cutAtSubmitTime(text, m)
		if !found {
			return byJob, nil
		}
		text = after
		if first {
			before = "\n" + before
		}
		id, err := strconv.ParseUint(valueOf(before, "\nJobId="), 10, 32)
		if err == nil && strings.Count(before, "\nJobId=") == 1 {
			record, _, _ := strings.Cut(after, "\n")
			byJob[uint32(id)] = parseDetail(record)
		}
	}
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
	d.tasksPerGPU, _ = strconv.Atoi(valueOf(record, " NtasksPerTRES=")) // most jobs have none
	return d
}
