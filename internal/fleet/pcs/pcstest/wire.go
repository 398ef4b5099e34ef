package pcstest

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"

	"scalerd/internal/fleet"
)

// Operation is a call of an AWS API.
type Operation string

// The operations of PCS that the stand-in knows.
const (
	GetCluster  Operation = "GetCluster"
	ListGroups  Operation = "ListComputeNodeGroups"
	GetGroup    Operation = "GetComputeNodeGroup"
	UpdateGroup Operation = "UpdateComputeNodeGroup"
)

const (
	targetPrefix = "AWSParallelComputingService."
	defaultPage  = 10
	largestPage  = 100

	active       = "ACTIVE"
	updating     = "UPDATING"
	updateFailed = "UPDATE_FAILED"
)

// request has every field that scalerd may send, and so no launch setting.
type request struct {
	Cluster    string       `json:"clusterIdentifier"`
	Group      string       `json:"computeNodeGroupIdentifier"`
	MaxResults int          `json:"maxResults"`
	NextToken  string       `json:"nextToken"`
	Token      string       `json:"clientToken"`
	Scaling    *scaling     `json:"scalingConfiguration"`
	Spot       *spotOptions `json:"spotOptions"`
}

type scaling struct {
	Floor   int `json:"minInstanceCount"`
	Ceiling int `json:"maxInstanceCount"`
}

type spotOptions struct {
	Strategy string `json:"allocationStrategy"`
}

type instanceConfig struct {
	Type string `json:"instanceType"`
}

type errorInfo struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

type summary struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Status string `json:"status"`
}

type clusterReply struct {
	Cluster struct {
		summary
		Size string `json:"size"`
	} `json:"cluster"`
}

type listReply struct {
	Groups    []summary `json:"computeNodeGroups"`
	NextToken string    `json:"nextToken,omitempty"`
}

type groupReply struct {
	Group struct {
		summary
		ClusterID string           `json:"clusterId"`
		Purchase  string           `json:"purchaseOption"`
		Scaling   scaling          `json:"scalingConfiguration"`
		Spot      *spotOptions     `json:"spotOptions,omitempty"`
		Errors    []errorInfo      `json:"errorInfo,omitempty"`
		Subnets   []string         `json:"subnetIds"`
		Launches  []instanceConfig `json:"instanceConfigs"`
	} `json:"computeNodeGroup"`
}

// reply is a body that can be sent as JSON.
type reply interface{ httpStatus() int }

func (clusterReply) httpStatus() int { return http.StatusOK }
func (listReply) httpStatus() int    { return http.StatusOK }
func (groupReply) httpStatus() int   { return http.StatusOK }

func refuse(kind, message string) reply { return &Exception{Type: kind, Message: message} }

// serve tells the services apart by the name that a request is signed for.
func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	switch signature := r.Header.Get("Authorization"); {
	case strings.Contains(signature, "/ec2/aws4_request"):
		s.serveEC2(w, r)
	case strings.Contains(signature, "/pricing/aws4_request"):
		s.servePricing(w, r)
	default:
		s.servePCS(w, r)
	}
}

func (s *Server) servePCS(w http.ResponseWriter, r *http.Request) {
	op, ours := strings.CutPrefix(r.Header.Get("X-Amz-Target"), targetPrefix)
	if !ours || !strings.Contains(r.Header.Get("Authorization"), "/pcs/aws4_request") {
		http.Error(w, "not a signed PCS request", http.StatusForbidden)
		return
	}
	var in request
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&in); err != nil {
		if r.Context().Err() == nil { // not merely cut short by the caller's death
			s.t.Errorf("PCS stand-in: %s carries what scalerd must never send: %v", op, err)
		}
		send(w, refuse(Validation, err.Error()))
		return
	}

	out, fault := s.handle(Operation(op), in)
	if fault != nil {
		s.misbehave(w, r, fault, func(e *Exception) { send(w, e) })
		return
	}
	send(w, out)
}

// page cuts a listing at a token. A size of 0 is no limit.
func page[T any](all []T, token string, size int) (items []T, next string) {
	first, _ := strconv.Atoi(token) // no token is the start
	items = all[min(first, len(all)):]
	if size > 0 && len(items) > size {
		return items[:size], strconv.Itoa(first + size)
	}
	return items, ""
}

func send(w http.ResponseWriter, out reply) {
	w.Header().Set("Content-Type", "application/x-amz-json-1.0")
	w.Header().Set("X-Amzn-Requestid", strconv.FormatInt(time.Now().UnixNano(), 16))
	w.WriteHeader(out.httpStatus())
	_ = json.NewEncoder(w).Encode(out) // the caller may have gone
}

func (s *Server) handle(op Operation, in request) (out reply, fault *Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	call := Call{At: time.Now(), Operation: op, Token: in.Token, Limits: (*fleet.Limits)(in.Scaling)}
	if g := s.find(in.Group); g != nil {
		call.Group = g.Name
	}
	if in.Spot != nil {
		call.Strategy = in.Spot.Strategy
	}
	if fault = s.takeFault(call); fault == nil || fault.CarryOut {
		out = s.carryOut(in, &call)
	}
	s.calls = append(s.calls, call)
	return out, fault
}

func (s *Server) carryOut(in request, call *Call) reply {
	if call.Operation == ListClusters {
		return s.listClusters(in)
	}
	if in.Cluster != s.cluster.Name && in.Cluster != ClusterID {
		return refuse(AccessDenied, "not authorized for cluster "+in.Cluster)
	}
	switch op, g := call.Operation, s.find(in.Group); {
	case op == GetCluster:
		var out clusterReply
		out.Cluster.summary = summary{ClusterID, s.cluster.Name, s.status}
		out.Cluster.Size = s.cluster.Size
		return out
	case op == ListGroups:
		return s.list(in)
	case op != GetGroup && op != UpdateGroup:
		return refuse("UnknownOperationException", string(op))
	case g == nil:
		return refuse(NotFound, "no compute node group "+in.Group)
	case op == GetGroup:
		return g.reply()
	default:
		return s.update(g, call)
	}
}

func (s *Server) list(in request) reply {
	first, err := strconv.Atoi(cmp.Or(in.NextToken, "0"))
	if err != nil || first < 0 || first > len(s.groups) || in.MaxResults < 0 || in.MaxResults > largestPage {
		return refuse(Validation, "bad nextToken or maxResults")
	}
	groups, next := page(s.groups, in.NextToken, s.pageSize(in))
	out := listReply{Groups: []summary{}, NextToken: next}
	for _, g := range groups {
		out.Groups = append(out.Groups, g.summary())
	}
	return out
}

func (g *group) summary() summary { return summary{g.id, g.Name, g.Status} }

func (g *group) reply() (out groupReply) {
	out.Group.summary = g.summary()
	out.Group.ClusterID = ClusterID
	out.Group.Scaling = scaling(g.Limits)
	out.Group.Errors = g.errors
	for _, zone := range g.Zones {
		out.Group.Subnets = append(out.Group.Subnets, subnetIn(zone))
	}
	for _, name := range g.InstanceTypes {
		out.Group.Launches = append(out.Group.Launches, instanceConfig{name})
	}
	out.Group.Purchase = "ONDEMAND"
	if g.Spot {
		out.Group.Purchase = "SPOT"
	}
	if g.Strategy != "" {
		out.Group.Spot = &spotOptions{g.Strategy}
	}
	return out
}
