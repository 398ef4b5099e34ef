// Package ekstest is a stand-in for EKS's managed node groups, over the stand-in
// for Auto Scaling. Its copy of a group's sizes is stale until Sync, and it
// passes on only an update that differs from that copy. An update that carries
// more than the scaling config fails the test.
package ekstest

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"scalerd/internal/fleet"
	"scalerd/internal/fleet/asg/asgtest"
	"scalerd/internal/fleet/standin"
)

// Cluster is every stand-in's cluster.
const Cluster = "slinky"

const prefix = "eks-"

// Under returns the name of a node group's Auto Scaling group.
func Under(nodeGroup string) string { return prefix + nodeGroup }

// Server is a running stand-in.
type Server struct {
	*standin.Desk
	Scaling *asgtest.Server
	Env     []string // points an SDK at both

	groups  map[string]*group
	updates map[string]*update // by id, which is the request's token
	failure string             // for the next update
}

type group struct {
	config   scalingConfig
	issue    string
	updating bool
}

type scalingConfig struct {
	MinSize     *int `json:"minSize"`
	MaxSize     *int `json:"maxSize"`
	DesiredSize *int `json:"desiredSize"`
}

type update struct {
	ID     string   `json:"id"`
	Status string   `json:"status"`
	Errors []object `json:"errors"`
}

// object is a part of a reply.
type object = map[string]any

// Start serves a node group for each of the options' groups, until the test
// ends. Each update takes at least their Delay. Boot and Halt get an instance
// with its node group's name.
func Start(t testing.TB, o asgtest.Options) *Server {
	t.Helper()
	under := o
	under.Groups, under.Boot, under.Halt = nil, renamed(o.Boot), renamed(o.Halt)
	for _, g := range o.Groups {
		g.Name = Under(g.Name)
		under.Groups = append(under.Groups, g)
	}
	s := &Server{Scaling: asgtest.Start(t, under), Desk: standin.NewDesk(t, o.Delay), groups: map[string]*group{}, updates: map[string]*update{}}
	for _, g := range o.Groups {
		s.groups[g.Name] = &group{}
		s.Sync(g.Name)
	}
	const path = "/clusters/{cluster}"
	mux := http.NewServeMux()
	mux.Handle("GET "+path+"/node-groups/{name}", onGroup(s, "eks:DescribeNodegroup", s.describeGroup))
	mux.Handle("POST "+path+"/node-groups/{name}/update-config", onGroup(s, "eks:UpdateNodegroupConfig", s.updateGroup))
	mux.Handle("GET "+path+"/updates/{id}", onGroup(s, "eks:DescribeUpdate", s.describeUpdate))
	listener := httptest.NewServer(mux)
	t.Cleanup(listener.Close)
	s.Env = append(s.Scaling.Env(), "AWS_ENDPOINT_URL_EKS="+listener.URL)
	return s
}

func renamed(hook func(asgtest.Instance)) func(asgtest.Instance) {
	if hook == nil {
		return nil
	}
	return func(i asgtest.Instance) {
		i.Group = strings.TrimPrefix(i.Group, prefix)
		hook(i)
	}
}

// Sync copies a group's sizes from Auto Scaling, as EKS does now and then.
func (s *Server) Sync(name string) {
	s.Lock()
	defer s.Unlock()
	g := s.Scaling.Group(Under(name))
	s.groups[name].config = scalingConfig{&g.Floor, &g.Ceiling, &g.Size}
}

// Degrade gives a group a health issue.
func (s *Server) Degrade(name, code string) {
	s.Lock()
	defer s.Unlock()
	s.groups[name].issue = code
}

// FailNext makes the next update fail with an error code, changing nothing.
func (s *Server) FailNext(code string) {
	s.Lock()
	defer s.Unlock()
	s.failure = code
}

func notFound(what string) standin.Reply {
	return standin.AWSError(http.StatusNotFound, "ResourceNotFoundException", "No "+what+" found")
}

func onGroup[In any](s *Server, action string, answer func(r *http.Request, name string, in In) standin.Reply) http.Handler {
	return standin.Handle(s.Desk, action, standin.AWSRefusal, func(r *http.Request, in In) standin.Reply {
		name := cmp.Or(r.PathValue("name"), r.FormValue("nodegroupName"))
		if r.PathValue("cluster") != Cluster || s.groups[name] == nil {
			return notFound("node group " + name)
		}
		return answer(r, name, in)
	})
}

func (s *Server) describeGroup(_ *http.Request, name string, _ struct{}) standin.Reply {
	g := s.groups[name]
	reply := object{
		"nodegroupName": name, "status": "ACTIVE", "scalingConfig": g.config,
		"resources": object{"autoScalingGroups": []object{{"name": Under(name)}}},
	}
	if g.issue != "" {
		reply["status"], reply["health"] = "DEGRADED", object{"issues": []object{{"code": g.issue, "message": "Could not launch instances"}}}
	}
	if g.updating {
		reply["status"] = "UPDATING"
	}
	return standin.OK(object{"nodegroup": reply})
}

func (s *Server) describeUpdate(r *http.Request, _ string, _ struct{}) standin.Reply {
	if u := s.updates[r.PathValue("id")]; u != nil {
		return standin.OK(object{"update": u})
	}
	return notFound("update")
}

type updateRequest struct {
	ClientRequestToken string
	ScalingConfig      scalingConfig
}

func (s *Server) updateGroup(_ *http.Request, name string, in updateRequest) standin.Reply {
	g, asked := s.groups[name], in.ScalingConfig
	least, most := *cmp.Or(asked.MinSize, g.config.MinSize), *cmp.Or(asked.MaxSize, g.config.MaxSize)
	size := *cmp.Or(asked.DesiredSize, g.config.DesiredSize)
	switch u := s.updates[in.ClientRequestToken]; {
	case u != nil:
		return standin.OK(object{"update": u})
	case g.updating:
		return standin.AWSError(http.StatusConflict, "ResourceInUseException", "Nodegroup cannot be updated as it is currently not in Active State")
	case least < 0 || most < 1 || size < least || size > most:
		return standin.AWSError(http.StatusBadRequest, "InvalidParameterException", "desired size must be from the minimum to the maximum, which is at least 1")
	}
	u, code := &update{ID: in.ClientRequestToken, Status: "InProgress"}, s.failure
	s.updates[u.ID], s.failure, g.updating = u, "", true
	s.Later(func() {
		if g.updating = false; code != "" {
			u.Status, u.Errors = "Failed", []object{{"errorCode": code, "errorMessage": "the update failed"}}
			return
		}
		if least != *g.config.MinSize || most != *g.config.MaxSize || size != *g.config.DesiredSize {
			s.Scaling.Edit(Under(name), func(under *asgtest.Group) { under.Limits, under.Size = fleet.Limits{Floor: least, Ceiling: most}, size })
		}
		u.Status, g.config = "Successful", scalingConfig{&least, &most, &size}
	})
	return standin.OK(object{"update": u})
}
