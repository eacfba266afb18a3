package cloud

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// version tells the APIs apart, since they share an endpoint and some action names.
type version string

const (
	classicAPI     version = "2012-06-01"
	v2API          version = "2015-12-01"
	autoScalingAPI version = "2011-01-01"
	ec2API         version = "2016-11-15"
)

// result holds the child elements of a reply's <ActionResult>.
type result []element

// A handler runs under the lock.
type handler func(*Cloud, query) (result, *apiError)

var actions = map[version]map[string]handler{
	classicAPI: {
		"DescribeLoadBalancers":               (*Cloud).describeClassicBalancers,
		"DescribeTags":                        (*Cloud).describeClassicTags,
		"DescribeLoadBalancerAttributes":      (*Cloud).describeClassicAttributes,
		"DescribeInstanceHealth":              (*Cloud).describeInstanceHealth,
		"RegisterInstancesWithLoadBalancer":   (*Cloud).registerInstances,
		"DeregisterInstancesFromLoadBalancer": (*Cloud).deregisterInstances,

		"CreateLoadBalancer":           (*Cloud).createClassicBalancer,
		"DeleteLoadBalancer":           (*Cloud).deleteClassicBalancer,
		"ModifyLoadBalancerAttributes": (*Cloud).modifyClassicAttributes,
		"ConfigureHealthCheck":         (*Cloud).configureHealthCheck,
		"CreateLoadBalancerListeners":  (*Cloud).createClassicListeners,
		"DeleteLoadBalancerListeners":  (*Cloud).deleteClassicListeners,
	},
	v2API: {
		"DescribeLoadBalancers":         (*Cloud).describeNetworkBalancers,
		"DescribeTags":                  (*Cloud).describeNetworkTags,
		"DescribeTargetGroups":          (*Cloud).describeTargetGroups,
		"DescribeTargetGroupAttributes": (*Cloud).describeTargetGroupAttributes,
		"DescribeTargetHealth":          (*Cloud).describeTargetHealth,
		"RegisterTargets":               (*Cloud).registerTargets,
		"DeregisterTargets":             (*Cloud).deregisterTargets,

		"CreateLoadBalancer":             (*Cloud).createNetworkBalancer,
		"DeleteLoadBalancer":             (*Cloud).deleteNetworkBalancer,
		"DescribeLoadBalancerAttributes": (*Cloud).describeNetworkAttributes,
		"ModifyLoadBalancerAttributes":   (*Cloud).modifyNetworkAttributes,
		"CreateTargetGroup":              (*Cloud).createTargetGroup,
		"ModifyTargetGroup":              (*Cloud).modifyTargetGroup,
		"ModifyTargetGroupAttributes":    (*Cloud).modifyTargetGroupAttributes,
		"DeleteTargetGroup":              (*Cloud).deleteTargetGroup,
		"DescribeListeners":              (*Cloud).describeListeners,
		"DescribeListenerAttributes":     (*Cloud).describeListenerAttributes,
		"DescribeRules":                  (*Cloud).describeRules,
		"CreateListener":                 (*Cloud).createListener,
		"ModifyListener":                 (*Cloud).modifyListener,
		"DeleteListener":                 (*Cloud).deleteListener,
	},
	autoScalingAPI: {
		"DescribeAutoScalingGroups":      (*Cloud).describeGroups,
		"DescribeAutoScalingInstances":   (*Cloud).describeGroupInstances,
		"DescribeLifecycleHooks":         (*Cloud).describeHooks,
		"DescribeWarmPool":               (*Cloud).describeWarmPool,
		"DescribeScalingActivities":      (*Cloud).describeActivities,
		"PutLifecycleHook":               (*Cloud).putLifecycleHook,
		"DeleteLifecycleHook":            (*Cloud).deleteLifecycleHook,
		"SetInstanceProtection":          (*Cloud).setInstanceProtection,
		"RecordLifecycleActionHeartbeat": (*Cloud).recordHeartbeat,
		"CompleteLifecycleAction":        (*Cloud).completeLifecycleAction,
	},
	ec2API: {
		"DescribeInstances":             (*Cloud).describeInstances,
		"DescribeAvailabilityZones":     (*Cloud).describeZones,
		"DescribeVpcs":                  (*Cloud).describeVPCs,
		"DescribeSubnets":               (*Cloud).describeSubnets,
		"DescribeRouteTables":           (*Cloud).describeRouteTables,
		"DescribeSecurityGroups":        (*Cloud).describeSecurityGroups,
		"CreateSecurityGroup":           (*Cloud).createSecurityGroup,
		"DeleteSecurityGroup":           (*Cloud).deleteSecurityGroup,
		"AuthorizeSecurityGroupIngress": (*Cloud).authorizeIngress,
		"RevokeSecurityGroupIngress":    (*Cloud).revokeIngress,
	},
}

func knownAction(action string) bool {
	for _, api := range actions {
		if api[action] != nil {
			return true
		}
	}
	return slices.Contains(queueActions, action)
}

type apiError struct {
	Code    string
	Message string
}

func refuse(code, format string, args ...any) *apiError {
	return &apiError{Code: code, Message: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) *apiError { return refuse("ValidationError", format, args...) }

func (e *apiError) status() int {
	switch e.Code {
	case "AccessDenied", "ExpiredToken", "InvalidClientTokenId", "MissingAuthenticationToken", "SignatureDoesNotMatch":
		return http.StatusForbidden
	case "HealthUnavailable", "InternalFailure", "ResourceContention":
		return http.StatusInternalServerError
	case "ServiceUnavailable", "RequestLimitExceeded":
		return http.StatusServiceUnavailable
	default:
		return http.StatusBadRequest
	}
}

func (c *Cloud) serveQuery(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 1<<20)
	if err := r.ParseForm(); err != nil {
		writeError(w, "", refuse("MalformedQueryString", "%v", err))
		return
	}
	authorization := r.Header.Get("Authorization")
	q := query{Values: r.Form, byOwner: signedBy(authorization, OwnerAccessKeyID)}
	v, action := version(q.Get("Version")), q.Get("Action")
	if err := c.admit(v, action, q, authorization); err != nil {
		writeError(w, v, err)
		return
	}
	if !q.byOwner && c.swallow(r) {
		return
	}
	// Returning without a reply would send an empty 200, which the SDK takes for success.
	if !q.byOwner && !c.passStalls(r, action, BeforeEffect) {
		panic(http.ErrAbortHandler)
	}
	reply, err := c.apply(actions[v][action], q)
	if !q.byOwner && !c.passStalls(r, action, AfterEffect) {
		panic(http.ErrAbortHandler)
	}
	if err != nil {
		writeError(w, v, err)
		return
	}
	if !q.byOwner {
		reply = c.stale(action, q, reply)
	}
	if v == ec2API {
		write(w, http.StatusOK, node(action+"Response", append(reply, text("requestId", uuid()))...))
		return
	}
	write(w, http.StatusOK, node(action+"Response",
		node(action+"Result", reply...),
		node("ResponseMetadata", text("RequestId", uuid())),
	))
}

func signedBy(authorization, accessKeyID string) bool {
	return strings.Contains(authorization, "Credential="+accessKeyID+"/")
}

// admit counts a call and decides whether it gets as far as its handler.
func (c *Cloud) admit(v version, action string, q query, authorization string) *apiError {
	defer c.lock()()
	if !q.byOwner {
		c.calls[action]++
		c.history = append(c.history, Call{Action: action, At: c.now, Balancing: v == classicAPI || v == v2API})
		if !strings.HasPrefix(action, "Describe") {
			c.writes[cmp.Or(q.Get("LoadBalancerName"), q.Get("TargetGroupArn"))]++
		}
	}
	switch {
	case authorization == "":
		return refuse("MissingAuthenticationToken", "Request is missing Authentication Token")
	case !q.byOwner && !signedBy(authorization, AccessKeyID):
		return refuse("InvalidClientTokenId", "The security token included in the request is invalid.")
	case actions[v][action] == nil:
		return refuse("InvalidAction", "Could not find operation %s for version %s", action, v)
	case c.throttled(v, action):
		if !q.byOwner {
			c.history[len(c.history)-1].Throttled = true
		}
		return throttleError(v)
	case q.byOwner:
		return nil
	}
	if err := c.expired(v, action); err != nil {
		return err
	}
	return cmp.Or(c.authorize(v, action, q), c.injectedFailure(action), c.outageFailure(action))
}

func (c *Cloud) apply(handle handler, q query) (result, *apiError) {
	defer c.lock()()
	return handle(c, q)
}

func writeError(w http.ResponseWriter, v version, err *apiError) {
	if v == ec2API {
		write(w, err.status(), node("Response",
			node("Errors", node("Error", text("Code", err.Code), text("Message", err.Message))),
			text("RequestID", uuid()),
		))
		return
	}
	fault := "Sender"
	if err.status() >= http.StatusInternalServerError {
		fault = "Receiver"
	}
	write(w, err.status(), node("ErrorResponse",
		node("Error", text("Type", fault), text("Code", err.Code), text("Message", err.Message)),
		text("RequestId", uuid()),
	))
}

func write(w http.ResponseWriter, status int, root element) {
	w.Header().Set("Content-Type", "text/xml")
	w.WriteHeader(status)
	_ = xml.NewEncoder(w).Encode(root) // fails only when the client has gone
}
