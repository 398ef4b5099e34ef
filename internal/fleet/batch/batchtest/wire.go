package batchtest

import (
	"cmp"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"scalerd/internal/fleet/pcs/pcstest"
	"scalerd/internal/fleet/standin"
)

// object is a part of a reply.
type object = map[string]any

// Each job definition has these revisions. Only the last has the group's vCPUs.
const revisions = 3

func route[In any](s *Server, mux *http.ServeMux, operation string, answer func(In) standin.Reply) {
	mux.Handle("POST /v1/"+strings.ToLower(operation), standin.Handle(s.Desk, "batch:"+operation, standin.AWSRefusal,
		func(_ *http.Request, in In) standin.Reply { return answer(in) }))
}

func refuse(message string) standin.Reply {
	return standin.AWSError(http.StatusBadRequest, "ClientException", message)
}

func arn(kind, name string) string {
	return "arn:aws:batch:" + pcstest.Region + ":123456789012:" + kind + "/" + name
}

// named finds a group by the name or ARN of any of its parts.
func (s *Server) named(nameOrARN string) *group {
	name, _, _ := strings.Cut(path.Base(nameOrARN), ":")
	return s.groups[name]
}

func listing[T any](key string, all []T, token string) standin.Reply {
	page, next := standin.Page(all, token)
	reply := object{key: page}
	if next != "" {
		reply["nextToken"] = next
	}
	return standin.OK(reply)
}

func (s *Server) describeEnvironments(in struct{ ComputeEnvironments []string }) standin.Reply {
	var found []object
	for _, name := range in.ComputeEnvironments {
		g := s.named(name)
		if g == nil {
			continue
		}
		status, state := "VALID", "ENABLED"
		if g.updating {
			status = "UPDATING"
		}
		if g.Disabled {
			state = "DISABLED"
		}
		found = append(found, object{
			"computeEnvironmentName": g.Name, "computeEnvironmentArn": arn("compute-environment", g.Name),
			"type": "MANAGED", "status": status, "state": state, "containerOrchestrationType": "ECS",
			"computeResources": object{
				"type": g.Type, "minvCpus": g.MinVCPUs, "maxvCpus": g.MaxVCPUs, "desiredvCpus": g.desired,
				"instanceTypes": g.InstanceTypes, "subnets": []string{"subnet-" + pcstest.DefaultZone},
			},
		})
	}
	return listing("computeEnvironments", found, "")
}

type updateRequest struct {
	ComputeEnvironment string
	ComputeResources   struct{ MinvCpus, MaxvCpus *int }
}

func (s *Server) updateEnvironment(in updateRequest) standin.Reply {
	g := s.named(in.ComputeEnvironment)
	if g == nil {
		return refuse("no such compute environment")
	}
	least, most := *cmp.Or(in.ComputeResources.MinvCpus, &g.MinVCPUs), *cmp.Or(in.ComputeResources.MaxvCpus, &g.MaxVCPUs)
	switch {
	case g.updating:
		return refuse("Cannot update, compute environment is being modified")
	case least < 0 || least > most:
		return refuse("maxvCpus should be greater than or equal to minvCpus")
	case in.ComputeResources.MaxvCpus != nil && most < g.desired:
		return refuse("maxvCpus should be greater than or equal to desiredvCpus")
	}
	g.updating = true
	s.Later(func() {
		g.updating, g.MinVCPUs, g.MaxVCPUs = false, least, most
		s.schedule(g)
		s.reap(g)
	})
	return standin.OK(object{"computeEnvironmentName": g.Name})
}

type definitionsRequest struct {
	JobDefinitionName, Status, NextToken string
	JobDefinitions                       []string
}

func (s *Server) describeDefinitions(in definitionsRequest) standin.Reply {
	name := in.JobDefinitionName
	if len(in.JobDefinitions) > 0 {
		if name != "" || in.Status != "" {
			return refuse("jobDefinitions can't be used with other parameters")
		}
		name = in.JobDefinitions[0]
	}
	var found []object
	for revision, g := 1, s.named(name); g != nil && revision <= revisions; revision++ {
		full, vcpus := fmt.Sprintf("%s:%d", g.Name, revision), 1
		if revision == revisions {
			vcpus = g.JobVCPUs
		}
		definition := object{
			"jobDefinitionArn": arn("job-definition", full), "revision": revision, "status": "ACTIVE", "type": "container",
			"containerProperties": object{"resourceRequirements": []object{{"type": "MEMORY", "value": "7000"}, {"type": "VCPU", "value": strconv.Itoa(vcpus)}}},
		}
		if g.Timeout > 0 {
			definition["timeout"] = object{"attemptDurationSeconds": g.Timeout}
		}
		if len(in.JobDefinitions) == 0 || path.Base(name) == full {
			found = append(found, definition)
		}
	}
	return listing("jobDefinitions", found, in.NextToken)
}

func (s *Server) describeQueues(in struct{ JobQueues []string }) standin.Reply {
	var found []object
	for _, name := range in.JobQueues {
		if g := s.named(name); g != nil {
			order := []object{{"order": 1, "computeEnvironment": arn("compute-environment", g.Name)}}
			if g.AlsoFeeds != "" {
				order = append(order, object{"order": 2, "computeEnvironment": arn("compute-environment", g.AlsoFeeds)})
			}
			found = append(found, object{"jobQueueName": g.Name, "state": "ENABLED", "computeEnvironmentOrder": order})
		}
	}
	return listing("jobQueues", found, "")
}

type listRequest struct {
	JobQueue, JobStatus, NextToken string
	Filters                        []struct {
		Name   string
		Values []string
	}
}

func (s *Server) listJobs(in listRequest) standin.Reply {
	g := s.named(in.JobQueue)
	if g == nil {
		return refuse("no such job queue")
	}
	wanted := func(j *job) bool { return j.Status == cmp.Or(in.JobStatus, "RUNNING") }
	if len(in.Filters) > 0 {
		after, err := strconv.ParseInt(strings.Join(in.Filters[0].Values, ","), 10, 64)
		if err != nil || len(in.Filters) > 1 || in.Filters[0].Name != "AFTER_CREATED_AT" {
			return refuse("bad filter")
		}
		wanted = func(j *job) bool { return j.CreatedAt > after }
	}
	jobs := slices.DeleteFunc(slices.Clone(s.jobs), func(j *job) bool { return j.group != g || j.unlisted || !wanted(j) })
	return listing("jobSummaryList", jobs, in.NextToken)
}

func (s *Server) describeJobs(in struct{ Jobs []string }) standin.Reply {
	found := []*job{}
	for _, id := range in.Jobs {
		if j := s.find(id); j != nil {
			found = append(found, j)
		}
	}
	return standin.OK(object{"jobs": found})
}

type submitRequest struct {
	JobName, JobQueue, JobDefinition string
	RetryStrategy                    struct{ Attempts int }
	ContainerOverrides               struct {
		Environment []struct{ Name, Value string }
	}
}

var jobName = regexp.MustCompile(`^[A-Za-z0-9][\w-]{0,127}$`)

func (s *Server) submitJob(in submitRequest) standin.Reply {
	g := s.named(in.JobQueue)
	if g == nil || s.named(in.JobDefinition) == nil || !jobName.MatchString(in.JobName) {
		return refuse("bad job name, queue or definition")
	}
	return standin.OK(object{"jobId": s.submit(g, in.JobName).ID, "jobName": in.JobName})
}

func (s *Server) terminateJob(in struct{ JobID, Reason string }) standin.Reply {
	if j := s.find(in.JobID); j != nil && j.Status != "FAILED" && !j.IsTerminated {
		j.IsTerminated = true
		s.Later(func() { s.end(j, in.Reason) })
	}
	return standin.OK(object{})
}
