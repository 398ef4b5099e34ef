package learn

import (
	"cmp"
	"slices"
)

// shadowLag is how many boots the shadow runs behind. A job may start a boot
// sooner there than it really did, and its run time is known only at its end.
const shadowLag = 1.25

// shadow plays the group's jobs on nodes of its own under a plain timeout, to
// find what that would have spent on idle and booting nodes.
type shadow struct {
	nodes    []shadowNode
	now      float64
	swept    float64
	arrivals []*job // by eligible
	ends     []*job // by finish
	spent    float64
	terms
}

// terms are the rules that the shadow plays by. Times are in seconds.
type terms struct {
	boot, timeout float64
	floor, most   int
}

type shadowNode struct {
	on    bool
	used  float64 // share of it that jobs hold
	since float64 // when its jobs can start or, with none, when the last one ended
	paid  float64 // up to when its time without a job has been charged
}

// placement is where and when a job runs in the shadow.
type placement struct {
	held  []int
	start float64
}

func (j *job) finish() float64 { return j.start + j.ran }

// slack absorbs the rounding of shares such as a third.
const slack = 1e-6

// seed starts the shadow with the jobs that the group holds, and no spares.
func (s *shadow) seed(t *tracker, rules terms) {
	*s = shadow{terms: rules, nodes: make([]shadowNode, rules.most)}
	s.boot = 0
	for _, j := range t.placed {
		s.place(j)
	}
	s.spent = 0
}

// follow takes in a reading, and returns the node-seconds spent since the last.
func (s *shadow) follow(t *tracker, rules terms) float64 {
	s.terms, s.spent = rules, 0
	if missing := rules.most - len(s.nodes); missing > 0 {
		s.nodes = append(s.nodes, make([]shadowNode, missing)...)
	}
	for _, j := range t.ended {
		if j.held != nil {
			s.ends = insert(s.ends, j, (*job).finish)
		}
	}
	for _, j := range t.placed {
		s.arrivals = insert(s.arrivals, j, func(j *job) float64 { return j.eligible })
	}
	s.runUntil(t.now - shadowLag*rules.boot)
	if s.now-s.swept >= rules.boot {
		s.swept = s.now
		for i := range s.nodes {
			if n := &s.nodes[i]; n.on && n.used < slack && !s.expire(i) {
				s.charge(i, s.now)
			}
		}
	}
	return s.spent
}

func insert(jobs []*job, j *job, key func(*job) float64) []*job {
	at, _ := slices.BinarySearchFunc(jobs, key(j), func(other *job, k float64) int { return cmp.Or(cmp.Compare(key(other), k), -1) })
	return slices.Insert(jobs, at, j)
}

func (s *shadow) runUntil(until float64) {
	for {
		next := until
		if len(s.ends) > 0 {
			next = min(next, s.ends[0].finish())
		}
		for len(s.arrivals) > 0 && s.arrivals[0].eligible < next {
			s.now = max(s.now, s.arrivals[0].eligible)
			// A job that finds no room waits for an end, if one is in sight.
			if !s.place(s.arrivals[0]) && len(s.ends) > 0 {
				break
			}
			s.arrivals = s.arrivals[1:]
		}
		if len(s.ends) > 0 {
			next = min(next, s.ends[0].finish())
		}
		s.now = max(s.now, next)
		if len(s.ends) == 0 || s.ends[0].finish() > until {
			return
		}
		s.release(s.ends[0])
		s.ends = s.ends[1:]
	}
}

func (s *shadow) place(j *job) bool {
	held := s.pick(j)
	if len(held) < j.nodes() {
		return false
	}
	j.held, j.start = held, s.now
	for _, i := range held {
		if n := &s.nodes[i]; !n.on && i >= s.floor {
			j.start = s.now + s.boot
		} else {
			j.start = max(j.start, n.since)
		}
	}
	for _, i := range held {
		n := &s.nodes[i]
		if !n.on {
			n.paid = s.now
		}
		if n.used < slack {
			s.charge(i, j.start)
			n.on, n.since = true, j.start
		}
		n.used += min(j.size, 1)
	}
	if j.phase == ended {
		s.ends = insert(s.ends, j, (*job).finish)
	}
	return true
}

// pick chooses as Slurm does: a partly used node, then idle ones, then those
// that have to boot.
func (s *shadow) pick(j *job) []int {
	booting := -1
	if j.size < 1 {
		for i := range s.nodes {
			if n := &s.nodes[i]; n.used > slack && n.used+j.size < 1+slack {
				if n.since <= s.now {
					return []int{i}
				}
				if booting < 0 || n.since < s.nodes[booting].since {
					booting = i
				}
			}
		}
	}
	held := make([]int, 0, j.nodes())
	for i := 0; i < len(s.nodes) && len(held) < cap(held); i++ {
		if n := &s.nodes[i]; n.used < slack && (n.on || i < s.floor) && !s.expire(i) {
			held = append(held, i)
		}
	}
	if len(held) == 0 && booting >= 0 {
		return []int{booting}
	}
	for i := s.floor; i < s.most && len(held) < cap(held); i++ {
		if !s.nodes[i].on {
			held = append(held, i)
		}
	}
	return held
}

func (s *shadow) release(j *job) {
	for _, i := range j.held {
		n := &s.nodes[i]
		if n.used -= min(j.size, 1); n.used < slack {
			n.used, n.since, n.paid = 0, s.now, s.now
		}
	}
}

// expire powers a node off if its time is up.
func (s *shadow) expire(i int) bool {
	n := &s.nodes[i]
	if !n.on || n.used > slack || i < s.floor || s.now-n.since < s.timeout {
		return false
	}
	s.charge(i, n.since+s.timeout)
	n.on = false
	return true
}

// charge pays for a node up to a time. The floor is up under any policy, and
// so is left out.
func (s *shadow) charge(i int, until float64) {
	n := &s.nodes[i]
	if i >= s.floor {
		s.spent += max(until-n.paid, 0)
	}
	n.paid = until
}
