package ec2advice

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	"github.com/aws/aws-sdk-go-v2/service/pricing/types"
	"golang.org/x/sync/errgroup"
)

const concurrentLookups = 4

// priceList looks up one region's prices in AWS's Price List service.
type priceList struct {
	client *pricing.Client
	region string
}

func newPriceList(settings aws.Config) priceList {
	return priceList{pricing.NewFromConfig(settings, func(o *pricing.Options) { o.Region = pricingRegion(o.Region) }), settings.Region}
}

// pricingRegion is the nearest of the few regions that serve the price list.
// Credentials are good in one partition only.
func pricingRegion(region string) string {
	switch area, _, _ := strings.Cut(region, "-"); {
	case area == "eusc" || strings.Contains(region, "-gov-") || strings.Contains(region, "-iso"):
		return region
	case area == "cn":
		return "cn-northwest-1"
	case area == "ap":
		return "ap-south-1"
	case area == "eu":
		return "eu-central-1"
	default:
		return "us-east-1"
	}
}

func (l priceList) onDemandPrices(ctx context.Context, instanceTypes []string) (map[string]float64, error) {
	var mu sync.Mutex
	prices := map[string]float64{}
	lookups, ctx := errgroup.WithContext(ctx)
	lookups.SetLimit(concurrentLookups)
	for _, instanceType := range instanceTypes {
		lookups.Go(func() error {
			price, err := l.lookUp(ctx, instanceType, "Shared")
			if err == nil && price == 0 && strings.Contains(instanceType, ".metal") {
				price, err = l.lookUp(ctx, instanceType, "Dedicated")
			}
			if err == nil && price > 0 {
				mu.Lock()
				defer mu.Unlock()
				prices[instanceType] = price
			}
			return err
		})
	}
	return prices, lookups.Wait()
}

// product is the part of a price list entry that holds its On-Demand rates.
type product struct {
	Terms struct {
		OnDemand map[string]struct {
			PriceDimensions map[string]struct {
				PricePerUnit struct{ USD, CNY, EUR string } // the partition's currency
			}
		}
	}
}

// lookUp returns the hourly price with plain Linux, or 0 if there is none.
func (l priceList) lookUp(ctx context.Context, instanceType, tenancy string) (price float64, err error) {
	match := func(field, value string) types.Filter {
		return types.Filter{Type: types.FilterTypeTermMatch, Field: &field, Value: &value}
	}
	pages := pricing.NewGetProductsPaginator(l.client, &pricing.GetProductsInput{
		ServiceCode: aws.String("AmazonEC2"), FormatVersion: aws.String("aws_v1"),
		Filters: []types.Filter{
			match("instanceType", instanceType), match("regionCode", l.region), match("tenancy", tenancy),
			match("operatingSystem", "Linux"), match("preInstalledSw", "NA"),
			match("capacitystatus", "Used"), match("marketoption", "OnDemand"),
		},
	}, func(o *pricing.GetProductsPaginatorOptions) { o.StopOnDuplicateToken = true })
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return 0, err
		}
		for _, text := range page.PriceList {
			var p product
			if err := json.Unmarshal([]byte(text), &p); err != nil {
				return 0, err
			}
			for _, term := range p.Terms.OnDemand {
				for _, rate := range term.PriceDimensions {
					per := rate.PricePerUnit
					price = max(price, parsePrice(cmp.Or(per.USD, per.CNY, per.EUR)))
				}
			}
		}
	}
	return price, nil
}

// parsePrice returns 0, for unknown, unless the text is a price.
func parsePrice(text string) float64 {
	if price, err := strconv.ParseFloat(text, 64); err == nil && price > 0 && !math.IsInf(price, 0) {
		return price
	}
	return 0
}
