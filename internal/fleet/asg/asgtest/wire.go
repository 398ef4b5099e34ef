package asgtest

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Fault is trouble that the stand-in makes for some calls.
type Fault struct {
	Action string
	Times  int // 0 for every call until the fault is cleared
	// CarryOut lets the call take effect all the same: only its reply is lost.
	CarryOut bool
	// Code is the error that the caller gets. Without one the connection is dropped.
	Code string
}

// Inject adds a fault, and returns a function that clears it.
func (s *Server) Inject(f Fault) (clearFault func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = append(s.faults, &f)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.faults = slices.DeleteFunc(s.faults, func(other *Fault) bool { return other == &f })
	}
}

func (s *Server) nextFault(action string) *Fault {
	i := slices.IndexFunc(s.faults, func(f *Fault) bool { return f.Action == action })
	if i < 0 {
		return nil
	}
	f := s.faults[i]
	if f.Times--; f.Times == 0 {
		s.faults = slices.Delete(s.faults, i, i+1)
	}
	return f
}

// element is a piece of XML, with text or with children.
type element struct {
	XMLName  xml.Name
	Text     string `xml:",chardata"`
	Children []element
}

func tree(name string, children ...element) element {
	return element{XMLName: xml.Name{Local: name}, Children: children}
}

func leaf[T string | int | bool](name string, value T) element {
	return element{XMLName: xml.Name{Local: name}, Text: fmt.Sprint(value)}
}

type request struct{ url.Values }

func (r request) list(parameter string) (values []string) {
	for i := 1; r.Has(fmt.Sprint(parameter, ".", i)); i++ {
		values = append(values, r.Get(fmt.Sprint(parameter, ".", i)))
	}
	return values
}

func (r request) number(parameter string, absent int) int {
	if n, err := strconv.Atoi(r.Get(parameter)); err == nil {
		return n
	}
	return absent
}

// An action returns its result, or the message of a ValidationError.
type action func(*Server, request) (result []element, invalid string)

var (
	scalingActions = map[string]action{
		"DescribeAutoScalingGroups":           (*Server).describeGroups,
		"DescribeScalingActivities":           onGroup(describeActivities),
		"DescribePolicies":                    onGroup(describePolicies),
		"DescribeScheduledActions":            onGroup(describeSchedule),
		"UpdateAutoScalingGroup":              onGroup(updateGroup),
		"SetInstanceProtection":               onGroup(setProtection),
		"SuspendProcesses":                    onGroup(suspendProcesses),
		"TerminateInstanceInAutoScalingGroup": (*Server).terminate,
	}
	ec2Actions = map[string]action{
		"DescribeInstances":              (*Server).describeInstances,
		"DescribeLaunchTemplateVersions": describeTemplate,
	}
)

func onGroup(do func(*group, request) ([]element, string)) action {
	return func(s *Server, r request) ([]element, string) {
		g := s.find(r.Get("AutoScalingGroupName"))
		if g == nil {
			return nil, "AutoScalingGroup name not found - " + r.Get("AutoScalingGroupName")
		}
		return do(g, r)
	}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the caller has gone
	}
	form, _ := url.ParseQuery(string(body)) // the price list's JSON has no action
	name := form.Get("Action")
	do, scaling := scalingActions[name]
	if !scaling {
		do = ec2Actions[name]
	}
	if do == nil {
		r.Body = io.NopCloser(bytes.NewReader(body))
		s.market.ServeHTTP(w, r)
		return
	}

	s.mu.Lock()
	s.calls[name]++
	var result []element
	var invalid string
	fault := s.nextFault(name)
	if fault == nil || fault.CarryOut {
		result, invalid = do(s, request{form})
	}
	s.mu.Unlock()

	reply := tree(name+"Response", result...)
	switch {
	case fault != nil && fault.Code == "":
		panic(http.ErrAbortHandler)
	case fault != nil:
		reply = refuse(w, scaling, fault.Code, "the test asked for it")
	case invalid != "":
		reply = refuse(w, scaling, "ValidationError", invalid)
	case scaling:
		reply = tree(name+"Response", tree(name+"Result", result...))
	}
	_ = xml.NewEncoder(w).Encode(reply) // the caller may have gone
}

func refuse(w http.ResponseWriter, scaling bool, code, message string) element {
	if strings.HasPrefix(code, "Internal") || code == "ResourceContention" {
		w.WriteHeader(http.StatusInternalServerError)
	} else {
		w.WriteHeader(http.StatusBadRequest)
	}
	failure := tree("Error", leaf("Code", code), leaf("Message", message))
	if scaling {
		return tree("ErrorResponse", failure)
	}
	return tree("Response", tree("Errors", failure))
}
