package wire

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/offramp-dev/offramp/lab/internal/cloud/model"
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
type handler func(*Server, query) (result, *apiError)

var actions = map[version]map[string]handler{
	classicAPI: {
		"DescribeLoadBalancers":               (*Server).describeClassicBalancers,
		"DescribeTags":                        (*Server).describeClassicTags,
		"DescribeLoadBalancerAttributes":      (*Server).describeClassicAttributes,
		"DescribeInstanceHealth":              (*Server).describeInstanceHealth,
		"RegisterInstancesWithLoadBalancer":   (*Server).registerInstances,
		"DeregisterInstancesFromLoadBalancer": (*Server).deregisterInstances,

		"CreateLoadBalancer":           (*Server).createClassicBalancer,
		"DeleteLoadBalancer":           (*Server).deleteClassicBalancer,
		"ModifyLoadBalancerAttributes": (*Server).modifyClassicAttributes,
		"ConfigureHealthCheck":         (*Server).configureHealthCheck,
		"CreateLoadBalancerListeners":  (*Server).createClassicListeners,
		"DeleteLoadBalancerListeners":  (*Server).deleteClassicListeners,
	},
	v2API: {
		"DescribeLoadBalancers":         (*Server).describeNetworkBalancers,
		"DescribeTags":                  (*Server).describeNetworkTags,
		"DescribeTargetGroups":          (*Server).describeTargetGroups,
		"DescribeTargetGroupAttributes": (*Server).describeTargetGroupAttributes,
		"DescribeTargetHealth":          (*Server).describeTargetHealth,
		"RegisterTargets":               (*Server).registerTargets,
		"DeregisterTargets":             (*Server).deregisterTargets,

		"CreateLoadBalancer":             (*Server).createNetworkBalancer,
		"DeleteLoadBalancer":             (*Server).deleteNetworkBalancer,
		"DescribeLoadBalancerAttributes": (*Server).describeNetworkAttributes,
		"ModifyLoadBalancerAttributes":   (*Server).modifyNetworkAttributes,
		"CreateTargetGroup":              (*Server).createTargetGroup,
		"ModifyTargetGroup":              (*Server).modifyTargetGroup,
		"ModifyTargetGroupAttributes":    (*Server).modifyTargetGroupAttributes,
		"DeleteTargetGroup":              (*Server).deleteTargetGroup,
		"DescribeListeners":              (*Server).describeListeners,
		"DescribeListenerAttributes":     (*Server).describeListenerAttributes,
		"DescribeRules":                  (*Server).describeRules,
		"CreateListener":                 (*Server).createListener,
		"ModifyListener":                 (*Server).modifyListener,
		"DeleteListener":                 (*Server).deleteListener,
	},
	autoScalingAPI: {
		"DescribeAutoScalingGroups":      (*Server).describeGroups,
		"DescribeAutoScalingInstances":   (*Server).describeGroupInstances,
		"DescribeLifecycleHooks":         (*Server).describeHooks,
		"DescribeWarmPool":               (*Server).describeWarmPool,
		"DescribeScalingActivities":      (*Server).describeActivities,
		"PutLifecycleHook":               (*Server).putLifecycleHook,
		"DeleteLifecycleHook":            (*Server).deleteLifecycleHook,
		"SetInstanceProtection":          (*Server).setInstanceProtection,
		"RecordLifecycleActionHeartbeat": (*Server).recordHeartbeat,
		"CompleteLifecycleAction":        (*Server).completeLifecycleAction,
	},
	ec2API: {
		"DescribeInstances":             (*Server).describeInstances,
		"DescribeNetworkInterfaces":     (*Server).describeNetworkInterfaces,
		"DescribeAvailabilityZones":     (*Server).describeZones,
		"DescribeVpcs":                  (*Server).describeVPCs,
		"DescribeSubnets":               (*Server).describeSubnets,
		"DescribeRouteTables":           (*Server).describeRouteTables,
		"DescribeSecurityGroups":        (*Server).describeSecurityGroups,
		"CreateSecurityGroup":           (*Server).createSecurityGroup,
		"DeleteSecurityGroup":           (*Server).deleteSecurityGroup,
		"AuthorizeSecurityGroupIngress": (*Server).authorizeIngress,
		"RevokeSecurityGroupIngress":    (*Server).revokeIngress,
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

func (s *Server) serveQuery(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 1<<20)
	if err := r.ParseForm(); err != nil {
		writeError(w, "", refuse("MalformedQueryString", "%v", err))
		return
	}
	authorization := r.Header.Get("Authorization")
	q := query{Values: r.Form, byOwner: signedBy(authorization, OwnerAccessKeyID)}
	v, action := version(q.Get("Version")), q.Get("Action")
	if err := s.admit(v, action, q, authorization); err != nil {
		writeError(w, v, err)
		return
	}
	if !q.byOwner && s.swallow(r) {
		return
	}
	// Returning without a reply would send an empty 200, which the SDK takes for success.
	if !q.byOwner && !s.passStalls(r, action, BeforeEffect) {
		panic(http.ErrAbortHandler)
	}
	reply, err := s.apply(actions[v][action], q)
	if !q.byOwner && !s.passStalls(r, action, AfterEffect) {
		panic(http.ErrAbortHandler)
	}
	if err != nil {
		writeError(w, v, err)
		return
	}
	if !q.byOwner {
		reply = s.stale(action, q, reply)
	}
	if v == ec2API {
		write(w, http.StatusOK, node(action+"Response", append(reply, text("requestId", model.UUID()))...))
		return
	}
	write(w, http.StatusOK, node(action+"Response",
		node(action+"Result", reply...),
		node("ResponseMetadata", text("RequestId", model.UUID())),
	))
}

func signedBy(authorization, accessKeyID string) bool {
	return strings.Contains(authorization, "Credential="+accessKeyID+"/")
}

// admit counts a call and decides whether it gets as far as its handler.
func (s *Server) admit(v version, action string, q query, authorization string) *apiError {
	defer s.lock()()
	if !q.byOwner {
		s.calls[action]++
		s.history = append(s.history, Call{Action: action, At: s.now, Balancing: v == classicAPI || v == v2API})
		if !strings.HasPrefix(action, "Describe") {
			s.cloud.CountWrite(cmp.Or(q.Get("LoadBalancerName"), q.Get("TargetGroupArn")))
		}
	}
	switch {
	case authorization == "":
		return refuse("MissingAuthenticationToken", "Request is missing Authentication Token")
	case !q.byOwner && !signedBy(authorization, AccessKeyID):
		return refuse("InvalidClientTokenId", "The security token included in the request is invalid.")
	case actions[v][action] == nil:
		return refuse("InvalidAction", "Could not find operation %s for version %s", action, v)
	case s.throttled(v, action):
		if !q.byOwner {
			s.history[len(s.history)-1].Throttled = true
		}
		return throttleError(v)
	case q.byOwner:
		return nil
	}
	if err := s.expired(v, action); err != nil {
		return err
	}
	return cmp.Or(s.authorize(v, action, q), s.injectedFailure(action), s.outageFailure(action))
}

func (s *Server) apply(handle handler, q query) (result, *apiError) {
	defer s.lock()()
	return handle(s, q)
}

func writeError(w http.ResponseWriter, v version, err *apiError) {
	if v == ec2API {
		write(w, err.status(), node("Response",
			node("Errors", node("Error", text("Code", err.Code), text("Message", err.Message))),
			text("RequestID", model.UUID()),
		))
		return
	}
	fault := "Sender"
	if err.status() >= http.StatusInternalServerError {
		fault = "Receiver"
	}
	write(w, err.status(), node("ErrorResponse",
		node("Error", text("Type", fault), text("Code", err.Code), text("Message", err.Message)),
		text("RequestId", model.UUID()),
	))
}

func write(w http.ResponseWriter, status int, root element) {
	w.Header().Set("Content-Type", "text/xml")
	w.WriteHeader(status)
	_ = xml.NewEncoder(w).Encode(root) // fails only when the client has gone
}
