package pcstest

import (
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"
)

// The operations of EC2 that the stand-in knows.
const (
	DescribeInstances  Operation = "DescribeInstances"
	DescribeSubnets    Operation = "DescribeSubnets"
	DescribeTypes      Operation = "DescribeInstanceTypes"
	DescribeSpotPrices Operation = "DescribeSpotPriceHistory"
)

// Unauthorized is EC2's AccessDenied.
const Unauthorized = "UnauthorizedOperation"

const groupTag = "aws:pcs:compute-node-group-id"

// ec2Reply has the one list that its operation returns.
type ec2Reply struct {
	XMLName      xml.Name
	Reservations *ec2List[ec2Instance]  `xml:"reservationSet"`
	Subnets      *ec2List[ec2Subnet]    `xml:"subnetSet"`
	Types        *ec2List[ec2Type]      `xml:"instanceTypeSet"`
	Prices       *ec2List[ec2SpotPrice] `xml:"spotPriceHistorySet"`
	NextToken    string                 `xml:"nextToken"`
}

type ec2List[T any] struct {
	Items []T `xml:"item"`
}

// ec2Instance is a reservation of one instance.
type ec2Instance struct {
	ID         string    `xml:"instancesSet>item>instanceId"`
	Address    string    `xml:"instancesSet>item>privateIpAddress,omitempty"`
	Launched   time.Time `xml:"instancesSet>item>launchTime"`
	State      string    `xml:"instancesSet>item>instanceState>name"`
	Transition string    `xml:"instancesSet>item>reason"`
	Cause      string    `xml:"instancesSet>item>stateReason>code,omitempty"`
	TagKey     string    `xml:"instancesSet>item>tagSet>item>key"`
	TagValue   string    `xml:"instancesSet>item>tagSet>item>value"`
}

type ec2Subnet struct {
	ID   string `xml:"subnetId"`
	Zone string `xml:"availabilityZone"`
}

type ec2Type struct {
	Name  string `xml:"instanceType"`
	VCPUs int    `xml:"vCpuInfo>defaultVCpus"`
}

type ec2SpotPrice struct {
	Type    string    `xml:"instanceType"`
	Zone    string    `xml:"availabilityZone"`
	Product string    `xml:"productDescription"`
	Price   string    `xml:"spotPrice"`
	Since   time.Time `xml:"timestamp"`
}

type ec2Error struct {
	XMLName xml.Name `xml:"Response"`
	Code    string   `xml:"Errors>Error>Code"`
	Message string   `xml:"Errors>Error>Message"`
}

func (s *Server) serveEC2(w http.ResponseWriter, r *http.Request) {
	op := Operation(r.FormValue("Action"))
	refuse := func(e *Exception) {
		w.WriteHeader(e.httpStatus())
		_ = xml.NewEncoder(w).Encode(ec2Error{Code: e.Type, Message: e.Message}) // the caller may have gone
	}
	if fault := s.receive(op); fault != nil {
		s.misbehave(w, r, fault, refuse)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	out, in := ec2Reply{XMLName: xml.Name{Local: string(op) + "Response"}}, ec2Request{r.Form}
	switch op {
	case DescribeInstances:
		out.Reservations, out.NextToken = ec2Page(s, in, s.describeInstances(in))
	case DescribeSubnets:
		out.Subnets, out.NextToken = ec2Page(s, in, s.describeSubnets(in))
	case DescribeTypes:
		out.Types, out.NextToken = ec2Page(s, in, s.describeTypes(in))
	case DescribeSpotPrices:
		out.Prices, out.NextToken = ec2Page(s, in, s.describeSpotPrices(in))
	default:
		refuse(&Exception{Type: "InvalidAction", Message: string(op)})
		return
	}
	_ = xml.NewEncoder(w).Encode(out) // the caller may have gone
}

func ec2Page[T any](s *Server, in ec2Request, all []T) (*ec2List[T], string) {
	items, next := page(all, in.Get("NextToken"), s.cluster.PageSize)
	return &ec2List[T]{items}, next
}

type ec2Request struct{ url.Values }

// lists reports whether a list parameter is absent or has the value.
func (in ec2Request) lists(parameter, value string) bool {
	var values []string
	for i := 1; in.Has(fmt.Sprint(parameter, ".", i)); i++ {
		values = append(values, in.Get(fmt.Sprint(parameter, ".", i)))
	}
	return values == nil || slices.Contains(values, value)
}

// admits reports whether a filter is absent or has the value.
func (in ec2Request) admits(filter, value string) bool {
	for i := 1; in.Has(fmt.Sprint("Filter.", i, ".Name")); i++ {
		if in.Get(fmt.Sprint("Filter.", i, ".Name")) == filter {
			return in.lists(fmt.Sprint("Filter.", i, ".Value"), value)
		}
	}
	return true
}

func (s *Server) describeInstances(in ec2Request) (found []ec2Instance) {
	for _, i := range s.allInstances() {
		out := ec2Instance{ID: i.ID, Launched: i.Launched.UTC(), State: "terminated", TagKey: groupTag, TagValue: s.find(i.Group).id}
		switch ended := i.Ended.UTC().Format("(" + time.DateTime + " GMT)"); {
		case i.Ended.IsZero():
			out.State, out.Address = "running", i.Address
		case i.Reclaimed:
			out.Cause, out.Transition = "Server.SpotInstanceTermination", "Service initiated "+ended
		default:
			out.Cause, out.Transition = "Client.UserInitiatedShutdown", "User initiated "+ended
		}
		if in.admits("tag:"+groupTag, out.TagValue) {
			found = append(found, out)
		}
	}
	return found
}

func (s *Server) describeSubnets(in ec2Request) (found []ec2Subnet) {
	for _, g := range s.groups {
		for _, zone := range g.Zones {
			if subnet := (ec2Subnet{subnetIn(zone), zone}); in.admits("subnet-id", subnet.ID) && !slices.Contains(found, subnet) {
				found = append(found, subnet)
			}
		}
	}
	return found
}

func (s *Server) describeTypes(in ec2Request) (found []ec2Type) {
	for _, name := range slices.Sorted(maps.Keys(s.types)) {
		if in.admits("instance-type", name) {
			found = append(found, ec2Type{name, s.types[name].VCPUs})
		}
	}
	return found
}

// describeSpotPrices lists, beside each price, an older one and one for Windows.
func (s *Server) describeSpotPrices(in ec2Request) (found []ec2SpotPrice) {
	now := time.Now().UTC()
	for _, name := range slices.Sorted(maps.Keys(s.types)) {
		prices := s.types[name].Spot
		for _, zone := range slices.Sorted(maps.Keys(prices)) {
			add := func(product string, factor float64, age time.Duration) {
				if in.admits("instance-type", name) && in.lists("ProductDescription", product) {
					found = append(found, ec2SpotPrice{name, zone, product, strconv.FormatFloat(factor*prices[zone], 'f', 6, 64), now.Add(-age)})
				}
			}
			add("Windows", 2, 0)
			add("Linux/UNIX", 1, time.Minute)
			add("Linux/UNIX", 1.5, time.Hour)
		}
	}
	return found
}
