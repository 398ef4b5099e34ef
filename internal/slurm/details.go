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
	parser, show := newDetailParser(jobs, m), showJobs(m, "jobs")
	show.digest = parser.digest
	list, err := ask(ctx, c, show, parser.finish)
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

// detailParser takes the listing piece by piece, so that it is never held whole.
// It finds each job by the mark on its SubmitTime, which the wanted fields
// follow. Its id comes earlier, between texts that users choose. Where more than
// one id stands between two marks, both jobs are left out.
type detailParser struct {
	detailList
	mark   mark
	wanted map[uint32]bool
	begun  bool
	head   string // of the job in hand, from its id to its mark
}

func newDetailParser(jobs []uint32, m mark) *detailParser {
	p := &detailParser{mark: m, wanted: make(map[uint32]bool, len(jobs))}
	p.byJob = make(map[uint32]detail, len(jobs))
	for _, id := range jobs {
		p.wanted[id] = true
	}
	return p
}

func (p *detailParser) digest(text string) (rest string) {
	for {
		between, after, more := cutAtSubmitTime(text, p.mark)
		if !more {
			return text
		}
		if p.begun {
			p.add(between)
		} else if p.head, p.begun = strings.CutPrefix(between, jobStart[1:]); !p.begun {
			return text
		}
		text = after
	}
}

// add takes the text from one job's mark to the next's.
func (p *detailParser) add(between string) {
	record, nextHead, _ := strings.Cut(between, jobStart)
	word, _, _ := strings.Cut(p.head, " ")
	id, err := strconv.ParseUint(word, 10, 32)
	if err != nil || strings.Contains(p.head, jobStart) || strings.Contains(nextHead, jobStart) {
		p.inDoubt = true
	} else if p.wanted[uint32(id)] {
		p.byJob[uint32(id)] = parseDetail(record)
	}
	p.head = nextHead
}

func (p *detailParser) finish(text string) (detailList, error) {
	if !p.begun && strings.HasPrefix(text, "No jobs in the system") {
		return p.detailList, nil
	}
	last, whole := strings.CutSuffix(p.digest(text), "\n")
	if !p.begun || !whole {
		return p.detailList, errCut
	}
	p.add(last + jobStart)
	return p.detailList, nil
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
	fields, _, _ := cutAtKey(record, " MinTmpDiskNode=")
	_, sizes, _ := cutAtKey(fields, " NumNodes=")
	nodes := valueOf(sizes, "")
	if nodes == "" {
		return detail{}
	}
	_, excluded, _ := cutAtKey(fields, " ExcNodeList=")
	_, _, memoryPerCPU := cutAtKey(sizes, " MinMemoryCPU=")
	d := detail{
		known:        true,
		anyNodeCount: !strings.Contains(nodes, "-"),
		memoryPerCPU: memoryPerCPU,
		excluded:     strings.Clone(valueOf(excluded, "")), // or the cache would keep the whole listing
	}
	d.tasksPerGPU = tasksPerGPU(record)
	return d
}

// cutAtKey is strings.Cut for a key that starts with a space. It looks for the
// letters first, which is quicker in a text that is full of spaces.
func cutAtKey(text, key string) (before, after string, found bool) {
	for at := 0; at < len(text); at++ {
		i := strings.Index(text[at+1:], key[1:])
		if i < 0 {
			break
		}
		if at += i; text[at] == key[0] {
			return text[:at], text[at+len(key):], true
		}
	}
	return text, "", false
}

// tasksPerGPU looks past the job's command and comment, which may hold the same
// words. A batch job's StdOut follows them; any other's comment ends in a space.
func tasksPerGPU(record string) int {
	const key = " NtasksPerTRES="
	if _, _, found := cutAtKey(record, key); !found { // most jobs have none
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
