package pcstest

import (
	"cmp"
	"fmt"
	"net/http"
)

// ListClusters is how a cluster is found when none is named.
const ListClusters Operation = "ListClusters"

type clustersReply struct {
	Clusters  []summary `json:"clusters"`
	NextToken string    `json:"nextToken,omitempty"`
}

func (clustersReply) httpStatus() int { return http.StatusOK }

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
