// Package batchtest is a stand-in for AWS Batch. Each group is a compute
// environment with a job queue and a job definition of the same name. An update
// that carries more than min and max vCPUs, and so could replace instances,
// fails the test.
package batchtest

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"scalerd/internal/fleet/pcs/pcstest"
	"scalerd/internal/fleet/standin"
)

// Group is a compute environment, its queue and its job definition.
type Group struct {
	Name               string
	MinVCPUs, MaxVCPUs int
	JobVCPUs           int    // 4 if zero
	Type               string // EC2 if empty
	InstanceTypes      []string
	Disabled           bool
	Timeout            int    // of the job definition, in seconds
	AlsoFeeds          string // another environment of the queue
	// Boot and Halt, if set, start and end a job's container. They must not call the stand-in.
	Boot, Halt func(jobID string)
}

// Server is a running stand-in.
type Server struct {
	*standin.Desk
	Env []string // points an SDK at it
	// EC2 answers for EC2 and the price list.
	EC2 *pcstest.Server

	groups map[string]*group
	jobs   []*job
}

type group struct {
	Group
	desired  int // vCPUs, which only Batch lowers
	updating bool
	dry      bool
}

type job struct {
	ID           string `json:"jobId"`
	Name         string `json:"jobName"`
	Status       string `json:"status"`
	StatusReason string `json:"statusReason,omitempty"`
	CreatedAt    int64  `json:"createdAt"`
	StoppedAt    int64  `json:"stoppedAt,omitempty"`
	IsTerminated bool   `json:"isTerminated,omitempty"`

	group    *group
	unlisted bool
}

// Start serves the groups until the test ends. Each update, and each step in a
// job's life, takes at least so long.
func Start(t testing.TB, takes time.Duration, groups ...Group) *Server {
	t.Helper()
	s := &Server{Desk: standin.NewDesk(t, takes), EC2: pcstest.Start(t, pcstest.Cluster{}), groups: map[string]*group{}}
	for _, g := range groups {
		g.JobVCPUs, g.Type = cmp.Or(g.JobVCPUs, 4), cmp.Or(g.Type, "EC2")
		if g.InstanceTypes == nil {
			g.InstanceTypes = []string{pcstest.DefaultType}
		}
		s.groups[g.Name] = &group{Group: g, desired: g.MinVCPUs}
	}
	mux := http.NewServeMux()
	route(s, mux, "DescribeComputeEnvironments", s.describeEnvironments)
	route(s, mux, "UpdateComputeEnvironment", s.updateEnvironment)
	route(s, mux, "DescribeJobDefinitions", s.describeDefinitions)
	route(s, mux, "DescribeJobQueues", s.describeQueues)
	route(s, mux, "ListJobs", s.listJobs)
	route(s, mux, "DescribeJobs", s.describeJobs)
	route(s, mux, "SubmitJob", s.submitJob)
	route(s, mux, "TerminateJob", s.terminateJob)
	listener := httptest.NewServer(mux)
	t.Cleanup(listener.Close)
	s.Env = append(s.EC2.Env(), "AWS_ENDPOINT_URL_BATCH="+listener.URL)
	return s
}

// Group returns a group as it is now.
func (s *Server) Group(name string) Group {
	s.Lock()
	defer s.Unlock()
	return s.groups[name].Group
}

// SetVCPUs changes an environment as a person at the console would.
func (s *Server) SetVCPUs(name string, least, most int) {
	s.Lock()
	defer s.Unlock()
	g := s.groups[name]
	g.MinVCPUs, g.MaxVCPUs = least, most
	s.schedule(g)
}

// SetCapacity says whether EC2 has instances for a group.
func (s *Server) SetCapacity(name string, available bool) {
	s.Lock()
	defer s.Unlock()
	s.groups[name].dry = !available
	s.schedule(s.groups[name])
}

// Running returns the ids of a group's running jobs.
func (s *Server) Running(name string) (ids []string) {
	s.Lock()
	defer s.Unlock()
	for _, j := range s.having(s.groups[name], "RUNNING") {
		ids = append(ids, j.ID)
	}
	return ids
}

// Submit adds someone else's job to a group's queue, and returns its id.
func (s *Server) Submit(name, jobName string) string {
	s.Lock()
	defer s.Unlock()
	return s.submit(s.groups[name], jobName).ID
}

// Crash ends a job from inside.
func (s *Server) Crash(id, reason string) {
	s.Lock()
	defer s.Unlock()
	s.end(s.find(id), reason)
}

func (s *Server) find(id string) *job {
	if i := slices.IndexFunc(s.jobs, func(j *job) bool { return j.ID == id }); i >= 0 {
		return s.jobs[i]
	}
	return nil
}

func (s *Server) having(g *group, status string) []*job {
	return slices.DeleteFunc(slices.Clone(s.jobs), func(j *job) bool { return j.group != g || j.Status != status })
}

// submit leaves the job out of listings at first, as they may lag.
func (s *Server) submit(g *group, name string) *job {
	j := &job{
		ID: fmt.Sprintf("%08x-job", len(s.jobs)+1), Name: name,
		Status: "SUBMITTED", CreatedAt: time.Now().UnixMilli(), group: g, unlisted: true,
	}
	s.jobs = append(s.jobs, j)
	s.Later(func() {
		if j.unlisted = false; j.Status == "SUBMITTED" {
			j.Status = "RUNNABLE"
			s.schedule(g)
		}
	})
	return j
}

// schedule starts the jobs that the max has room for.
func (s *Server) schedule(g *group) {
	used := len(s.having(g, "RUNNING")) * g.JobVCPUs
	for _, j := range s.having(g, "RUNNABLE") {
		switch {
		case g.dry:
			j.StatusReason = "CAPACITY:INSUFFICIENT_INSTANCE_CAPACITY - Service cannot fulfill the capacity requested"
		case !j.IsTerminated && used+g.JobVCPUs <= g.MaxVCPUs:
			used += g.JobVCPUs
			if j.Status, j.StatusReason = "RUNNING", ""; g.Boot != nil {
				g.Boot(j.ID)
			}
		}
	}
	g.desired = max(g.desired, used, g.MinVCPUs)
}

// end stops a job. Batch removes its machine a while after.
func (s *Server) end(j *job, reason string) {
	g := j.group
	if j.Status == "RUNNING" && g.Halt != nil {
		g.Halt(j.ID)
	}
	j.Status, j.StatusReason, j.StoppedAt = "FAILED", reason, time.Now().UnixMilli()
	s.schedule(g)
	s.reap(g)
}

func (s *Server) reap(g *group) {
	s.Later(func() {
		g.desired = 0
		s.schedule(g)
	})
}
