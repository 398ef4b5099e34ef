package pcstest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
)

// The operations with which a cluster is found.
const (
	ListClusters Operation = "ListClusters"
	ListQueues   Operation = "ListQueues"
)

// DefaultQueue holds every group that names no queues.
const DefaultQueue = "batch"

type clustersReply struct {
	Clusters  []summary `json:"clusters"`
	NextToken string    `json:"nextToken,omitempty"`
}

type queuesReply struct {
	Queues    []queue `json:"queues"`
	NextToken string  `json:"nextToken,omitempty"`
}

type queue struct {
	summary
	Groups []queueMember `json:"computeNodeGroupConfigurations"`
}

type queueMember struct {
	ID string `json:"computeNodeGroupId"`
}

func (clustersReply) httpStatus() int { return http.StatusOK }
func (queuesReply) httpStatus() int   { return http.StatusOK }

// SetQueues puts a group in these queues and no others.
func (s *Server) SetQueues(group string, queues ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.find(group).Queues = append([]string{}, queues...)
}

// Operations returns each operation that has been called, once.
func (s *Server) Operations() []Operation {
	s.mu.Lock()
	defer s.mu.Unlock()
	var called []Operation
	for _, c := range s.calls {
		called = append(called, c.Operation)
	}
	slices.Sort(called)
	return slices.Compact(called)
}

func (s *Server) pageSize(in request) int {
	return min(cmp.Or(in.MaxResults, defaultPage), cmp.Or(s.cluster.PageSize, largestPage))
}

func (s *Server) listClusters(in request) (out clustersReply) {
	all := []summary{{ClusterID, s.cluster.Name, s.status}}
	for i, name := range s.cluster.Others {
		all = append(all, summary{fmt.Sprintf("pcs_other%05d", i), name, active})
	}
	out.Clusters, out.NextToken = page(all, in.NextToken, s.pageSize(in))
	return out
}

func (s *Server) listQueues(in request) (out queuesReply) {
	all := []queue{}
	for _, g := range s.groups {
		names := g.Queues
		if names == nil {
			names = []string{DefaultQueue}
		}
		for _, name := range names {
			i := slices.IndexFunc(all, func(q queue) bool { return q.Name == name })
			if i < 0 {
				i, all = len(all), append(all, queue{summary: summary{fmt.Sprintf("pcs_queue%05d", len(all)), name, active}})
			}
			all[i].Groups = append(all[i].Groups, queueMember{g.id})
		}
	}
	out.Queues, out.NextToken = page(all, in.NextToken, s.pageSize(in))
	return out
}
