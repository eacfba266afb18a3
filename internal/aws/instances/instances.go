// Package instances asks EC2 for the security groups of instances, and the addresses of load balancers. Those are
// offramp's two calls to EC2, and they are made without the SDK's package for EC2, which has hundreds of others.
package instances

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

const (
	// batchSize keeps a reply small. EC2 allows 200 values in a filter.
	batchSize = 100
	maxReply  = 32 << 20
)

// Client reads from EC2.
type Client struct {
	Config      aws.Config
	CallTimeout time.Duration
	// Called is told of each call's outcome.
	Called func(service, operation string, err error)
}

type reply struct {
	XMLName   xml.Name
	Instances []struct {
		ID     string   `xml:"instanceId"`
		Groups []string `xml:"groupSet>item>groupId"`
	} `xml:"reservationSet>item>instancesSet>item"`
	Interfaces []struct {
		Description string   `xml:"description"`
		IPv4        []string `xml:"privateIpAddressesSet>item>privateIpAddress"`
		IPv6        []string `xml:"ipv6AddressesSet>item>ipv6Address"`
	} `xml:"networkInterfaceSet>item"`
	NextToken string `xml:"nextToken"`
	Code      string `xml:"Errors>Error>Code"`
	Message   string `xml:"Errors>Error>Message"`
}

// SecurityGroups returns each instance's. One that EC2 does not know has none.
func (c Client) SecurityGroups(ctx context.Context, ids []string) (map[string][]string, error) {
	groups := make(map[string][]string, len(ids))
	for _, id := range ids {
		groups[id] = nil
	}
	err := c.list(ctx, "DescribeInstances", "instance-id", ids, func(page reply) {
		for _, instance := range page.Instances {
			groups[instance.ID] = instance.Groups
		}
	})
	if err != nil {
		return nil, err
	}
	return groups, nil
}

// BalancerAddresses returns, in order, those from which each load balancer connects to its targets.
// A name is a Classic balancer's, or the end of another's ARN, as in app/NAME/ID.
func (c Client) BalancerAddresses(ctx context.Context, names []string) (map[string][]string, error) {
	const prefix = "ELB "
	addresses, descriptions := map[string][]string{}, []string{}
	for _, name := range names {
		descriptions = append(descriptions, prefix+name)
	}
	err := c.list(ctx, "DescribeNetworkInterfaces", "description", descriptions, func(page reply) {
		for _, eni := range page.Interfaces {
			name := strings.TrimPrefix(eni.Description, prefix)
			addresses[name] = slices.Sorted(slices.Values(slices.Concat(addresses[name], eni.IPv4, eni.IPv6)))
		}
	})
	return addresses, err
}

// list goes by a filter. Outside one, a resource that has gone would fail the call.
func (c Client) list(ctx context.Context, action, filter string, values []string, take func(reply)) error {
	for batch := range slices.Chunk(values, batchSize) {
		query := url.Values{"Action": {action}, "Version": {"2016-11-15"}, "Filter.1.Name": {filter}}
		for i, value := range batch {
			query.Set(fmt.Sprint("Filter.1.Value.", i+1), value)
		}
		for more := true; more; {
			page, err := c.call(ctx, query)
			if c.Called("EC2", action, err); err != nil {
				return fmt.Errorf("call %s: %w", action, err)
			}
			take(page)
			more = page.NextToken != "" && page.NextToken != query.Get("NextToken")
			query.Set("NextToken", page.NextToken)
		}
	}
	return nil
}

// Denied reports whether IAM refused the call.
func Denied(err error) bool {
	refusal, ok := errors.AsType[smithy.APIError](err)
	return ok && (refusal.ErrorCode() == "UnauthorizedOperation" || refusal.ErrorCode() == "AccessDenied")
}

func (c Client) call(ctx context.Context, query url.Values) (page reply, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.CallTimeout)
	defer cancel()
	// Auto Scaling's client has the configuration's transport, and the region's domain.
	options := autoscaling.NewFromConfig(c.Config).Options()
	request, err := c.request(ctx, options, query.Encode())
	if err != nil {
		return page, err
	}
	response, err := options.HTTPClient.Do(request)
	if err != nil {
		return page, err
	}
	defer func() { _ = response.Body.Close() }()
	err = xml.NewDecoder(io.LimitReader(response.Body, maxReply)).Decode(&page)
	if page.XMLName.Local == query.Get("Action")+"Response" {
		return page, err
	}
	return page, &smithyhttp.ResponseError{
		Response: &smithyhttp.Response{Response: response},
		Err:      &smithy.GenericAPIError{Code: cmp.Or(page.Code, "UnusableReply"), Message: page.Message},
	}
}

func (c Client) request(ctx context.Context, options autoscaling.Options, body string) (*http.Request, error) {
	endpoint, err := c.endpoint(ctx, options)
	if err != nil {
		return nil, err
	}
	keys, err := c.Config.Credentials.Retrieve(ctx)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(body)))
	return request, v4.NewSigner().SignHTTP(ctx, keys, request, hash, "ec2", c.Config.Region, time.Now())
}

func (c Client) endpoint(ctx context.Context, options autoscaling.Options) (string, error) {
	if own := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_EC2"), aws.ToString(c.Config.BaseEndpoint)); own != "" {
		return own, nil
	}
	resolved, err := options.EndpointResolverV2.ResolveEndpoint(ctx, autoscaling.EndpointParameters{
		Region:       &c.Config.Region,
		UseFIPS:      new(options.EndpointOptions.UseFIPSEndpoint == aws.FIPSEndpointStateEnabled),
		UseDualStack: new(options.EndpointOptions.UseDualStackEndpoint == aws.DualStackEndpointStateEnabled),
	})
	return strings.Replace(resolved.URI.String(), "//autoscaling", "//ec2", 1), err
}
