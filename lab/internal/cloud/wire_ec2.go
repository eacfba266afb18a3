package cloud

import (
	"fmt"
	"maps"
	"slices"
	"strings"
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

func (t Tags) tagSet() element {
	return listOf("tagSet", slices.Sorted(maps.Keys(t)), func(key string) element { return item(text("key", key), text("value", t[key])) })
}

// resource is one entry of a listing. It has what each filter would look at, by the filter's name.
type resource struct {
	id      string
	filters map[string][]string
	tags    Tags
	element element
}

// listing is how one kind of resource is asked for and returned.
type listing struct{ ids, set, notFound string }

func (c *Cloud) list(q query, l listing, all ...resource) (result, *apiError) {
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
			all = slices.DeleteFunc(all, func(r resource) bool { return !r.tags.match(name, wanted) })
			continue
		}
		if len(all) > 0 && !slices.Contains(slices.Collect(maps.Keys(all[0].filters)), name) {
			return nil, refuse("InvalidParameterValue", "The filter '%s' is invalid", name)
		}
		all = slices.DeleteFunc(all, func(r resource) bool {
			return !slices.ContainsFunc(r.filters[name], func(value string) bool { return slices.Contains(wanted, value) })
		})
	}
	all, next, err := page(c, q, ec2Paging, all)
	return append(next, listOf(l.set, all, func(r resource) element { return r.element })), err
}

// describeInstances lists terminated instances too, as AWS does for about an hour.
func (c *Cloud) describeInstances(q query) (result, *apiError) {
	var all []resource
	for _, i := range sortedByKey(c.instances) {
		state, stateCode, tags, groups := "running", 16, Tags{}, node("groupSet")
		if i.group != nil {
			tags = i.group.tags
			groups = node("groupSet", item(text("groupId", i.securityGroup.id), text("groupName", i.securityGroup.name)))
		}
		if i.terminated {
			state, stateCode, groups = "terminated", 48, node("groupSet")
		}
		all = append(all, resource{
			id: i.id, tags: tags, filters: map[string][]string{"instance-id": {i.id}, "instance-state-name": {state}},
			element: item(node("instancesSet", item(
				text("instanceId", i.id), node("instanceState", text("code", stateCode), text("name", state)),
				node("placement", text("availabilityZone", i.zone)), text("vpcId", VPC), text("subnetId", subnetOf(i.zone)), groups, tags.tagSet(),
				node("networkInterfaceSet", i.networkInterface(groups)),
			))),
		})
	}
	return c.list(q, listing{"InstanceId", "reservationSet", "InvalidInstanceID.NotFound"}, all...)
}

// networkInterface is the instance's only one, which has all its addresses.
func (i *instance) networkInterface(groups element) element {
	var addresses, v4, v6 []element
	for _, r := range i.ranges {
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
		text("networkInterfaceId", "eni"+strings.TrimPrefix(i.id, "i")), node("attachment", text("deviceIndex", 0)), groups,
		node("privateIpAddressesSet", addresses...), node("ipv4PrefixSet", v4...), node("ipv6PrefixSet", v6...),
	)
}

func (c *Cloud) describeVPCs(q query) (result, *apiError) {
	var v4, v6 []element
	for _, r := range vpcRanges {
		if r.Addr().Is4() {
			v4 = append(v4, item(text("cidrBlock", r.String()), node("cidrBlockState", text("state", "associated"))))
		} else {
			v6 = append(v6, item(text("ipv6CidrBlock", r.String()), node("ipv6CidrBlockState", text("state", "associated"))))
		}
	}
	return c.list(q, listing{"VpcId", "vpcSet", "InvalidVpcID.NotFound"}, resource{
		id: VPC, element: item(text("vpcId", VPC), node("cidrBlockAssociationSet", v4...), node("ipv6CidrBlockAssociationSet", v6...)),
	})
}

func zoneID(n int) string { return fmt.Sprintf("use1-az%d", n+1) }

func (c *Cloud) describeZones(q query) (result, *apiError) {
	var all []resource
	by := "ZoneName"
	if q.Has("ZoneId.1") {
		by = "ZoneId"
	}
	for n, zone := range c.zones() {
		all = append(all, resource{
			id: map[string]string{"ZoneName": zone, "ZoneId": zoneID(n)}[by], element: item(text("zoneName", zone), text("zoneId", zoneID(n)), text("zoneType", "availability-zone"), text("regionName", Region)),
		})
	}
	return c.list(q, listing{by, "availabilityZoneInfo", "InvalidParameterValue"}, all...)
}

func (c *Cloud) describeSubnets(q query) (result, *apiError) {
	var all []resource
	for n, zone := range c.zones() {
		id := subnetOf(zone)
		all = append(all, resource{
			id: id, filters: map[string][]string{"vpc-id": {VPC}, "subnet-id": {id}},
			element: item(
				text("subnetId", id), text("vpcId", VPC), text("availabilityZone", zone), text("availabilityZoneId", zoneID(n)),
				text("cidrBlock", fmt.Sprintf("10.0.%d.0/24", n)), text("availableIpAddressCount", 250),
			),
		})
	}
	return c.list(q, listing{"SubnetId", "subnetSet", "InvalidSubnetID.NotFound"}, all...)
}

// describeRouteTables has the route that makes every subnet public.
func (c *Cloud) describeRouteTables(q query) (result, *apiError) {
	const id = "rtb-0a1b2c3d4e5f60718"
	return c.list(q, listing{"RouteTableId", "routeTableSet", "InvalidRouteTableID.NotFound"}, resource{
		id: id, filters: map[string][]string{"vpc-id": {VPC}},
		element: item(
			text("routeTableId", id), text("vpcId", VPC), node("associationSet", item(text("main", true))),
			node("routeSet", item(text("destinationCidrBlock", "0.0.0.0/0"), text("gatewayId", "igw-0a1b2c3d4e5f60718"))),
		),
	})
}
