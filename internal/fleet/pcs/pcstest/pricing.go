package pcstest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// GetProducts is the one operation of the Price List service that the stand-in knows.
const GetProducts Operation = "GetProducts"

type productsRequest struct {
	ServiceCode, NextToken string
	Filters                []productFilter
}

type productFilter struct{ Type, Field, Value string }

type productsReply struct {
	FormatVersion string
	PriceList     []string // each a JSON document
	NextToken     string   `json:",omitempty"`
}

func (productsReply) httpStatus() int { return http.StatusOK }

func (s *Server) servePricing(w http.ResponseWriter, r *http.Request) {
	if fault := s.receive(GetProducts); fault != nil {
		s.misbehave(w, r, fault, func(e *Exception) { send(w, e) })
		return
	}
	var in productsRequest
	err := json.NewDecoder(r.Body).Decode(&in)
	if err != nil || r.Header.Get("X-Amz-Target") != "AWSPriceListService.GetProducts" || in.ServiceCode != "AmazonEC2" {
		send(w, refuse("InvalidParameterException", "not a request for EC2's products"))
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var products []string
	for _, name := range slices.Sorted(maps.Keys(s.types)) {
		products = append(products, productsOf(name, s.types[name].OnDemand, in.Filters)...)
	}
	out := productsReply{FormatVersion: "aws_v1"}
	out.PriceList, out.NextToken = page(products, in.NextToken, s.cluster.PageSize)
	send(w, out)
}

// productsOf lists an instance type's plain product, and for each attribute a
// dearer one that differs in it alone, so that a missing filter shows.
func productsOf(instanceType string, price float64, filters []productFilter) (products []string) {
	plain := map[string]string{
		"instanceType": instanceType, "regionCode": Region, "tenancy": "Shared", "operatingSystem": "Linux",
		"preInstalledSw": "NA", "capacitystatus": "Used", "marketoption": "OnDemand",
	}
	add := func(attributes map[string]string, price float64) {
		if price == 0 || slices.ContainsFunc(filters, func(f productFilter) bool {
			return f.Type != "TERM_MATCH" || !strings.EqualFold(attributes[f.Field], f.Value)
		}) {
			return
		}
		text, _ := json.Marshal(attributes) // strings always can be
		const term = `{"SKU.TERM":{"priceDimensions":{"SKU.TERM.RATE":{"unit":%q,"pricePerUnit":{"USD":"%.10f"}}}}}`
		products = append(products, fmt.Sprintf(`{"product":{"attributes":%s},"terms":{"OnDemand":`+term+`,"Reserved":`+term+`}}`,
			text, "Hrs", price, "Quantity", 5000*price))
	}
	add(plain, price)
	for _, other := range [][2]string{
		{"regionCode", "sa-east-1"}, {"tenancy", "Dedicated"}, {"operatingSystem", "RHEL"}, {"preInstalledSw", "SQL Std"},
		{"capacitystatus", "UnusedCapacityReservation"}, {"marketoption", "CapacityBlock"},
	} {
		variant := maps.Clone(plain)
		variant[other[0]] = other[1]
		add(variant, 2*price)
	}
	return products
}
