package slurm

import (
	"cmp"
	"slices"
	"strings"

	"scalerd/internal/cluster"
)

// The columns of squeue that differ from job to job. A request's follow them.
const (
	colID = iota
	colArrayID
	colArrayTasks
	colHetID
	colState
	colPriority
	colReason
	colSubmit
	colEligible
	colStart
	colBatch
	colRequeue
	colRestarts
	colNodes
	jobColumns
)

type jobRow [jobColumns]string

var jobFields = jobRow{
	colID:         "JobID",
	colArrayID:    "ArrayJobID",
	colArrayTasks: "ArrayTaskID",
	colHetID:      "HetJobID",
	colState:      "State",
	colPriority:   "PriorityLong",
	colReason:     "Reason",
	colSubmit:     "SubmitTime",
	colEligible:   "EligibleTime",
	colStart:      "StartTime",
	colBatch:      "BatchFlag",
	colRequeue:    "Requeue",
	colRestarts:   "RestartCnt",
	colNodes:      "NodeList",
}

// jobsCall keeps the header, which tells an empty queue from no output. The
// format goes in the environment, where other users can't see the mark.
func jobsCall(m mark) call {
	const unknown = "Invalid job format specification: " // an older squeue leaves such a column empty
	return call{
		program:  "squeue",
		args:     []string{"--all", "--local", "--noconvert", "--sort=i"},
		env:      []string{"SQUEUE_FORMAT2=" + m.format(slices.Concat(jobFields[:], requestFields[:]))},
		harmless: []string{unknown + requestFields[colExclusive], unknown + requestFields[colExcluded]},
	}
}

// queue is squeue's listing, parsed.
type queue struct {
	mark  mark
	index nodeIndex
	conf  *config

	begun       bool                // past the header
	hasExcluded bool                // this squeue has the ExcNodes column
	requests    map[string]*request // by their text
	words       words
	partitions  map[string][]string
	pending     []pendingJob
	running     []cluster.Job
	unreadable  int
}

// request is one distinct request, parsed once.
type request struct {
	*cluster.Request // nil if it makes no sense
	text             string
	plain            bool // it needs no detail
}

type pendingJob struct {
	cluster.Job
	request *request
}

// queueSize is that of the last queue, which the next is most likely near.
type queueSize struct{ pending, running, requests int }

func (q *queue) size() queueSize { return queueSize{len(q.pending), len(q.running), len(q.requests)} }

func newQueue(m mark, index nodeIndex, conf *config, last queueSize) *queue {
	return &queue{
		mark: m, index: index, conf: conf, words: words{}, partitions: map[string][]string{},
		requests: make(map[string]*request, last.requests),
		pending:  make([]pendingJob, 0, last.pending+last.pending/16),
		running:  make([]cluster.Job, 0, last.running+last.running/16),
	}
}

// digest takes the whole rows at the start of text, so that the listing is never held whole.
func (q *queue) digest(text string) string {
	var row jobRow
	if !q.begun {
		var titles requestRow
		rest, _ := q.mark.cut(text, row[:])
		if rest, q.begun = q.mark.cutRow(rest, titles[:]); !q.begun {
			return text
		}
		text, q.hasExcluded = rest, titles[colExcluded] != ""
	}
	for {
		rest, _ := q.mark.cut(text, row[:])
		r, rest := q.cutRequest(rest)
		if r == nil {
			return text
		}
		q.add(&row, r)
		text = rest
	}
}

func (q *queue) finish(text string) (*queue, error) {
	if q.digest(text) != "" || !q.begun {
		return nil, errCut
	}
	return q, nil
}

// cutRequest takes the rest of a row. That is nearly always the rest of the line, and seen before.
func (q *queue) cutRequest(text string) (r *request, rest string) {
	if r, ok := q.requests[text[:strings.IndexByte(text, '\n')+1]]; ok {
		return r, text[len(r.text):]
	}
	var row requestRow
	rest, ok := q.mark.cutRow(text, row[:])
	if !ok {
		return nil, ""
	}
	r = &request{Request: q.parse(&row, detail{}), text: strings.Clone(text[:len(text)-len(rest)])}
	r.plain = r.Request != nil && q.hasExcluded && isPlain(r.Request, q.conf)
	q.requests[r.text] = r
	return r, rest
}

// parse returns nil for a request that makes no sense.
func (q *queue) parse(row *requestRow, d detail) *cluster.Request {
	for _, column := range [...]int{colPerNode, colPerJob, colPerTask, colPerSocket, colConstraint, colReservation} {
		if orEmpty(row[column]) != "" {
			row[column] = q.words.own(row[column])
		}
	}
	r, err := parseRequest(row, d, q.index)
	if err != nil {
		return nil
	}
	// Requests share these lists, which then stay in the CPU's cache while jobs are packed.
	if r.Partitions = q.partitions[row[colPartition]]; r.Partitions == nil {
		names := q.words.own(row[colPartition])
		r.Partitions = list(names)
		q.partitions[names] = r.Partitions
	}
	return r
}

func (q *queue) add(row *jobRow, r *request) {
	var v values
	job := cluster.Job{
		ID:          uint32(v.number(row[colID])),
		HetID:       uint32(v.optional(row[colHetID])),
		Tasks:       1,
		Priority:    uint32(v.number(row[colPriority])),
		Reason:      q.words.own(row[colReason]),
		Submit:      v.time(row[colSubmit]),
		Eligible:    v.time(row[colEligible]),
		Requeueable: row[colBatch] != "0" && row[colRequeue] == "1",
		Restarts:    v.number(row[colRestarts]),
		Request:     r.Request,
	}
	if row[colArrayTasks] != "N/A" {
		job.ArrayID = uint32(v.number(row[colArrayID]))
		job.Tasks, job.Throttle = v.arrayTasks(row[colArrayTasks])
	}
	switch state := row[colState]; {
	case isWaiting(state) && v.err == nil && r.Request != nil:
		q.pending = append(q.pending, pendingJob{job, r})
	case isWaiting(state):
		q.unreadable++
	case row[colNodes] != "":
		var err error
		job.Nodes, _, err = q.index.find(row[colNodes])
		job.Start, job.Configuring = v.time(row[colStart]), state == "CONFIGURING"
		if err != nil || v.err != nil || r.Request == nil {
			// Its nodes are held all the same, by a job that nothing may move.
			job = cluster.Job{ID: job.ID, Tasks: 1, Nodes: job.Nodes, Request: &cluster.Request{}}
			q.unreadable++
		}
		q.running = append(q.running, job)
	}
}

func isWaiting(state string) bool {
	switch state {
	case "PENDING", "EXPEDITING", "REQUEUED", "REQUEUE_FED", "REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT":
		return true
	}
	return false
}

// unclear returns the pending jobs whose requests need a detail.
func (q *queue) unclear() []uint32 {
	var ids []uint32
	for i := range q.pending {
		if job := &q.pending[i]; !job.request.plain {
			ids = append(ids, job.ID)
		}
	}
	return ids
}

func (q *queue) clarify(details map[uint32]detail) {
	type variant struct {
		request *request
		detail  detail
	}
	clarified := map[variant]*cluster.Request{}
	for i := range q.pending {
		job := &q.pending[i]
		if job.request.plain {
			continue
		}
		v := variant{job.request, details[job.ID]}
		parsed, ok := clarified[v]
		if !ok {
			var row requestRow
			q.mark.cut(v.request.text, row[:])
			parsed = cmp.Or(q.parse(&row, v.detail), job.Request)
			clarified[v] = parsed
		}
		job.Request = parsed
	}
}

// inOrder returns the pending jobs as Slurm's scheduler sorts them: those with
// a reservation first, then by partition tier, priority, age and id.
func (q *queue) inOrder(partitions []cluster.Partition) []cluster.Job {
	tiers := map[string]int{}
	for _, p := range partitions {
		tiers[p.Name] = p.Tier
	}
	type rank struct {
		urgency uint64 // reservation, tier and priority, from the high bits down
		submit  int64
		id      uint32
		place   int
	}
	ranks := make([]rank, len(q.pending))
	throttles := map[uint32]int{} // Slurm prints an array's on one of its rows only
	for i := range q.pending {
		job := &q.pending[i]
		tier := 0
		for _, name := range job.Request.Partitions {
			tier = max(tier, tiers[name])
		}
		if job.Request.Reservation != "" {
			tier |= 1 << 16
		}
		ranks[i] = rank{uint64(tier)<<32 | uint64(job.Priority), job.Submit.Unix(), cmp.Or(job.ArrayID, job.ID), i}
		if job.Throttle > 0 {
			throttles[job.ArrayID] = job.Throttle
		}
	}
	slices.SortFunc(ranks, func(a, b rank) int {
		if a.urgency != b.urgency {
			return cmp.Compare(b.urgency, a.urgency)
		}
		return cmp.Or(cmp.Compare(a.submit, b.submit), cmp.Compare(a.id, b.id), a.place-b.place)
	})
	jobs := make([]cluster.Job, len(ranks))
	for i, r := range ranks {
		jobs[i] = q.pending[r.place].Job
		jobs[i].Throttle = throttles[jobs[i].ArrayID]
	}
	return jobs
}
