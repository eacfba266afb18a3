package wire

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/offramp-dev/offramp/lab/internal/cloud/model"
)

// EC2 has a dialect of its own: lists are Name.1 in a call and <item> in a reply, and there is no <ActionResult>.

var ec2Paging = paging{token: "NextToken", size: "MaxResults", next: "nextToken", usual: 1000, largest: 1000}

// entries returns the names of a list's entries: name.1, name.2 and so on, while each has the field.
func (q query) entries(name, field string) []string {
	var keys []string
	for n := 1; q.Has(fmt.Sprintf("%s.%d%s", name, n, field)); n++ {
		keys = append(keys, fmt.Sprintf("%s.%d", name, n))
	}
	return keys
}

func (q query) values(name string) []string {
	values := q.entries(name, "")
	for n, key := range values {
		values[n] = q.Get(key)
	}
	return values
}

func item(children ...element) element { return node("item", children...) }

func tagSet(t model.Tags) element {
	return listOf("tagSet", slices.Sorted(maps.Keys(t)), func(key string) element { return item(text("key", key), text("value", t[key])) })
}

// resource is one entry of a listing. It has what each filter would look at, by the filter's name.
type resource struct {
	id      string
	filters map[string][]string
	tags    model.Tags
	element element
}

// listing is how one kind of resource is asked for and returned.
type listing struct{ ids, set, notFound string }

func (s *Server) list(q query, l listing, all ...resource) (result, *apiError) {
	if ids := q.values(l.ids); len(ids) > 0 {
		var err *apiError
		all, err = lookUp(ids, func(id string) (resource, *apiError) {
			return first(all, refuse(l.notFound, "The ID '%s' does not exist", id), func(r resource) bool { return r.id == id })
		})
		if err != nil {
			return nil, err
		}
	}
	for _, filter := range q.entries("Filter", ".Name") {
		name, wanted := q.Get(filter+".Name"), q.values(filter+".Value")
		if name == "tag-key" || strings.HasPrefix(name, "tag:") {
			all = slices.DeleteFunc(all, func(r resource) bool { return !match(r.tags, name, wanted) })
			continue
		}
		if len(all) > 0 && !slices.Contains(slices.Collect(maps.Keys(all[0].filters)), name) {
			return nil, refuse("InvalidParameterValue", "The filter '%s' is invalid", name)
		}
		all = slices.DeleteFunc(all, func(r resource) bool {
			return !slices.ContainsFunc(r.filters[name], func(value string) bool { return slices.Contains(wanted, value) })
		})
	}
	all, next, err := page(s, q, ec2Paging, all)
	return append(next, listOf(l.set, all, func(r resource) element { return r.element })), err
}

// describeInstances lists terminated instances too, as AWS does for about an hour.
func (s *Server) describeInstances(q query) (result, *apiError) {
	var all []resource
	for _, i := range s.cloud.DescribeInstances() {
		state, stateCode, tags, groups := "running", 16, i.Tags, node("groupSet")
		if i.SecurityGroupID != "" {
			groups = node("groupSet", item(text("groupId", i.SecurityGroupID), text("groupName", i.SecurityGroupName)))
		}
		if i.Terminated {
			state, stateCode, groups = "terminated", 48, node("groupSet")
		}
		all = append(all, resource{
			id: i.ID, tags: tags, filters: map[string][]string{"instance-id": {i.ID}, "instance-state-name": {state}},
			element: item(node("instancesSet", item(
				text("instanceId", i.ID), node("instanceState", text("code", stateCode), text("name", state)),
				node("placement", text("availabilityZone", i.Zone)), text("vpcId", model.VPC), text("subnetId", model.SubnetOf(i.Zone)), groups, tagSet(tags),
				node("networkInterfaceSet", networkInterface(i, groups)),
			))),
		})
	}
	return s.list(q, listing{"InstanceId", "reservationSet", "InvalidInstanceID.NotFound"}, all...)
}

// networkInterface is the instance's only one, which has all its addresses.
func networkInterface(i model.InstanceInfo, groups element) element {
	var addresses, v4, v6 []element
	for _, r := range i.Ranges {
		switch {
		case r.IsSingleIP():
			addresses = append(addresses, item(text("privateIpAddress", r.Addr().String())))
		case r.Addr().Is4():
			v4 = append(v4, item(text("ipv4Prefix", r.String())))
		default:
			v6 = append(v6, item(text("ipv6Prefix", r.String())))
		}
	}
	return item(
		text("networkInterfaceId", "eni"+strings.TrimPrefix(i.ID, "i")), node("attachment", text("deviceIndex", 0)), groups,
		node("privateIpAddressesSet", addresses...), node("ipv4PrefixSet", v4...), node("ipv6PrefixSet", v6...),
	)
}

// describeNetworkInterfaces has only the balancers'. Each has one, since all its traffic comes from one address.
func (s *Server) describeNetworkInterfaces(q query) (result, *apiError) {
	var all []resource
	for n, b := range slices.Concat(s.cloud.DescribeClassic(), s.cloud.DescribeNetwork()) {
		id, description := fmt.Sprintf("eni-%017x", n), "ELB "+cmp.Or(strings.TrimPrefix(b.ARN, model.BalancingARN+"loadbalancer/"), b.Name())
		all = append(all, resource{
			id: id, filters: map[string][]string{"description": {description}},
			element: item(
				text("networkInterfaceId", id), text("description", description), text("privateIpAddress", model.SourceAddress.String()),
				node("privateIpAddressesSet", item(text("privateIpAddress", model.SourceAddress.String()), text("primary", true))),
				node("ipv6AddressesSet", item(text("ipv6Address", model.SourceAddressIPv6.String()))),
			),
		})
	}
	return s.list(q, listing{"NetworkInterfaceId", "networkInterfaceSet", "InvalidNetworkInterfaceID.NotFound"}, all...)
}

func (s *Server) describeVPCs(q query) (result, *apiError) {
	var v4, v6 []element
	for _, r := range model.VPCRanges {
		if r.Addr().Is4() {
			v4 = append(v4, item(text("cidrBlock", r.String()), node("cidrBlockState", text("state", "associated"))))
		} else {
			v6 = append(v6, item(text("ipv6CidrBlock", r.String()), node("ipv6CidrBlockState", text("state", "associated"))))
		}
	}
	return s.list(q, listing{"VpcId", "vpcSet", "InvalidVpcID.NotFound"}, resource{
		id: model.VPC, element: item(text("vpcId", model.VPC), node("cidrBlockAssociationSet", v4...), node("ipv6CidrBlockAssociationSet", v6...)),
	})
}

func zoneID(n int) string { return fmt.Sprintf("use1-az%d", n+1) }

func (s *Server) describeZones(q query) (result, *apiError) {
	var all []resource
	by := "ZoneName"
	if q.Has("ZoneId.1") {
		by = "ZoneId"
	}
	for n, zone := range s.cloud.Zones() {
		all = append(all, resource{
			id: map[string]string{"ZoneName": zone, "ZoneId": zoneID(n)}[by], element: item(text("zoneName", zone), text("zoneId", zoneID(n)), text("zoneType", "availability-zone"), text("regionName", model.Region)),
		})
	}
	return s.list(q, listing{by, "availabilityZoneInfo", "InvalidParameterValue"}, all...)
}

func (s *Server) describeSubnets(q query) (result, *apiError) {
	var all []resource
	for n, zone := range s.cloud.Zones() {
		id := model.SubnetOf(zone)
		all = append(all, resource{
			id: id, filters: map[string][]string{"vpc-id": {model.VPC}, "subnet-id": {id}},
			element: item(
				text("subnetId", id), text("vpcId", model.VPC), text("availabilityZone", zone), text("availabilityZoneId", zoneID(n)),
				text("cidrBlock", fmt.Sprintf("10.0.%d.0/24", n)), text("availableIpAddressCount", 250),
			),
		})
	}
	return s.list(q, listing{"SubnetId", "subnetSet", "InvalidSubnetID.NotFound"}, all...)
}

// describeRouteTables has the route that makes every subnet public.
func (s *Server) describeRouteTables(q query) (result, *apiError) {
	const id = "rtb-0a1b2c3d4e5f60718"
	return s.list(q, listing{"RouteTableId", "routeTableSet", "InvalidRouteTableID.NotFound"}, resource{
		id: id, filters: map[string][]string{"vpc-id": {model.VPC}},
		element: item(
			text("routeTableId", id), text("vpcId", model.VPC), node("associationSet", item(text("main", true))),
			node("routeSet", item(text("destinationCidrBlock", "0.0.0.0/0"), text("gatewayId", "igw-0a1b2c3d4e5f60718"))),
		),
	})
}
