package cloud

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"net/http"
	"strings"
)

// version tells the APIs apart, since they share an endpoint and some action names.
type version string

const (
	classicAPI     version = "2012-06-01"
	v2API          version = "2015-12-01"
	autoScalingAPI version = "2011-01-01"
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
	},
	v2API: {
		"DescribeLoadBalancers":         (*Cloud).describeNetworkBalancers,
		"DescribeTags":                  (*Cloud).describeNetworkTags,
		"DescribeTargetGroups":          (*Cloud).describeTargetGroups,
		"DescribeTargetGroupAttributes": (*Cloud).describeTargetGroupAttributes,
		"DescribeTargetHealth":          (*Cloud).describeTargetHealth,
		"RegisterTargets":               (*Cloud).registerTargets,
		"DeregisterTargets":             (*Cloud).deregisterTargets,
	},
	autoScalingAPI: {
		"DescribeAutoScalingGroups":      (*Cloud).describeGroups,
		"DescribeAutoScalingInstances":   (*Cloud).describeGroupInstances,
		"DescribeLifecycleHooks":         (*Cloud).describeHooks,
		"RecordLifecycleActionHeartbeat": (*Cloud).recordHeartbeat,
		"CompleteLifecycleAction":        (*Cloud).completeLifecycleAction,
	},
}

func knownAction(action string) bool {
	for _, api := range actions {
		if api[action] != nil {
			return true
		}
	}
	return false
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
	case "ServiceUnavailable":
		return http.StatusServiceUnavailable
	default:
		return http.StatusBadRequest
	}
}

func (c *Cloud) serveQuery(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 1<<20)
	if err := r.ParseForm(); err != nil {
		writeError(w, refuse("MalformedQueryString", "%v", err))
		return
	}
	q := query{r.Form}
	v, action := version(q.Get("Version")), q.Get("Action")
	if err := c.admit(v, action, q, r.Header.Get("Authorization")); err != nil {
		writeError(w, err)
		return
	}
	// Returning without a reply would send an empty 200, which the SDK takes for success.
	if !c.passStalls(r, action, BeforeEffect) {
		panic(http.ErrAbortHandler)
	}
	reply, err := c.apply(actions[v][action], q)
	if !c.passStalls(r, action, AfterEffect) {
		panic(http.ErrAbortHandler)
	}
	if err != nil {
		writeError(w, err)
		return
	}
	write(w, http.StatusOK, node(action+"Response",
		node(action+"Result", reply...),
		node("ResponseMetadata", text("RequestId", uuid())),
	))
}

// admit counts a call and decides whether it gets as far as its handler.
func (c *Cloud) admit(v version, action string, q query, authorization string) *apiError {
	defer c.lock()()
	c.calls[action]++
	switch {
	case authorization == "":
		return refuse("MissingAuthenticationToken", "Request is missing Authentication Token")
	case !strings.Contains(authorization, "Credential="+AccessKeyID+"/"):
		return refuse("InvalidClientTokenId", "The security token included in the request is invalid.")
	case actions[v][action] == nil:
		return refuse("InvalidAction", "Could not find operation %s for version %s", action, v)
	case c.throttled(v, action):
		return errThrottled
	}
	return cmp.Or(c.authorize(v, action, q), c.injectedFailure(action))
}

func (c *Cloud) apply(handle handler, q query) (result, *apiError) {
	defer c.lock()()
	return handle(c, q)
}

func writeError(w http.ResponseWriter, err *apiError) {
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
