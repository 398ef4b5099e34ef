package gcetest

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"

	"github.com/google/uuid"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/googleapi"

	"scalerd/internal/config"
	"scalerd/internal/fleet/standin"
)

func failure(status int, reason, message string) standin.Reply {
	return standin.Reply{Status: status, Body: struct {
		Error googleapi.Error `json:"error"`
	}{googleapi.Error{Code: status, Message: message, Errors: []googleapi.ErrorItem{{Reason: reason, Message: message}}}}}
}

func invalid(message string) standin.Reply { return failure(http.StatusBadRequest, "invalid", message) }

func refusal(trouble standin.Trouble) standin.Reply {
	if trouble == standin.Denied {
		return failure(http.StatusForbidden, "forbidden", "Required permission is missing")
	}
	return failure(http.StatusForbidden, "rateLimitExceeded", "Rate Limit Exceeded")
}

func onGroup[In any](s *Server, permission string, answer func(*http.Request, *group, In) standin.Reply) http.Handler {
	return standin.Handle(s.Desk, permission, refusal, func(r *http.Request, in In) standin.Reply {
		g := s.groups[r.PathValue("name")]
		if g == nil {
			return failure(http.StatusNotFound, "notFound", "The resource '"+r.URL.Path+"' was not found")
		}
		return answer(r, g, in)
	})
}

// write runs a call as an operation. begin returns its effect, or a refusal.
func write[In any](s *Server, permission string, begin func(*group, In) (func(), standin.Reply)) http.Handler {
	return onGroup(s, permission, func(r *http.Request, g *group, in In) standin.Reply {
		id := cmp.Or(r.FormValue("requestId"), uuid.NewString())
		switch {
		case uuid.Validate(id) != nil:
			return invalid("requestId must be a valid UUID")
		case s.operations[id] != nil:
			return standin.OK(s.operations[id])
		case g.busy:
			return failure(http.StatusBadRequest, "resourceNotReady", "The resource is not ready")
		}
		effect, refused := begin(g, in)
		if effect == nil {
			return refused
		}
		operation, code := &compute.Operation{Name: id, Status: "RUNNING"}, s.failure
		s.operations[id], s.failure, g.busy = operation, "", true
		s.Later(func() {
			if operation.Status, g.busy = "DONE", false; code == "" {
				effect()
			} else {
				operation.Error = &compute.OperationError{Errors: []*compute.OperationErrorErrors{{Code: code, Message: "try again later"}}}
				g.hosts = slices.DeleteFunc(g.hosts, func(host *compute.NodeGroupNode) bool { return host.Status == "CREATING" })
			}
			for _, host := range g.hosts {
				host.Status = "READY"
			}
		})
		return standin.OK(operation)
	})
}

func (s *Server) operation(r *http.Request, _ struct{}) standin.Reply {
	if operation := s.operations[r.PathValue("name")]; operation != nil {
		return standin.OK(operation)
	}
	return failure(http.StatusNotFound, "notFound", "The operation was not found")
}

func (s *Server) get(_ *http.Request, g *group, _ struct{}) standin.Reply {
	return standin.OK(&compute.NodeGroup{
		Name: g.Name, Status: "READY", Size: int64(len(g.hosts)), Fingerprint: strconv.Itoa(g.revision),
		AutoscalingPolicy: &compute.NodeGroupAutoscalingPolicy{Mode: g.Mode, MinNodes: int64(g.Min), MaxNodes: int64(g.Max)},
	})
}

func (s *Server) listNodes(r *http.Request, g *group, _ struct{}) standin.Reply {
	page, next := standin.Page(g.hosts, r.FormValue("pageToken"))
	return standin.OK(&compute.NodeGroupsListNodes{Items: page, NextPageToken: next})
}

// patchRequest is a merge patch: what it leaves out stays as it is.
type patchRequest struct {
	Fingerprint       string
	AutoscalingPolicy struct {
		Mode               string
		MinNodes, MaxNodes *int
	}
}

func (s *Server) patch(g *group, in patchRequest) (func(), standin.Reply) {
	least, most := *cmp.Or(in.AutoscalingPolicy.MinNodes, &g.Min), *cmp.Or(in.AutoscalingPolicy.MaxNodes, &g.Max)
	if mode := in.AutoscalingPolicy.Mode; mode != "" && mode != g.Mode {
		s.T.Errorf("a patch turns group %s from %s to %s", g.Name, g.Mode, mode)
	}
	switch {
	case in.Fingerprint != strconv.Itoa(g.revision):
		return nil, failure(http.StatusPreconditionFailed, "conditionNotMet", "Invalid fingerprint")
	case least < 0 || least > most || most < 1 || most > config.MaxGCEHosts:
		return nil, invalid("maxNodes must be from minNodes to 100")
	}
	return func() { s.setAutoscaler(g, least, most) }, standin.Reply{}
}

func (s *Server) addNodes(g *group, in compute.NodeGroupsAddNodesRequest) (func(), standin.Reply) {
	switch n := int(in.AdditionalNodeCount); {
	case g.Mode != "OFF":
		return nil, invalid("nodes can't be added by hand while autoscaling is enabled")
	case n < 1 || len(g.hosts)+n > config.MaxGCEHosts:
		return nil, invalid("a node group has at most 100 nodes")
	default:
		s.addHosts(g, n, "CREATING")
		return func() {}, standin.Reply{}
	}
}

func (s *Server) deleteNodes(g *group, in compute.NodeGroupsDeleteNodesRequest) (func(), standin.Reply) {
	named := func(host *compute.NodeGroupNode) bool { return slices.Contains(in.Nodes, host.Name) }
	kept := slices.DeleteFunc(slices.Clone(g.hosts), named)
	if g.Mode == "ON" || g.Mode != "OFF" && len(kept) < g.Min || len(in.Nodes) == 0 || len(kept) != len(g.hosts)-len(in.Nodes) {
		return nil, invalid("these nodes can't be deleted")
	}
	for _, host := range g.hosts {
		if named(host) {
			s.lost = append(s.lost, host.Instances...)
			host.Status, host.Instances = "DELETING", nil
		}
	}
	return func() { g.hosts = slices.DeleteFunc(g.hosts, named) }, standin.Reply{}
}
