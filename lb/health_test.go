package lb

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

func TestClassicHealth(t *testing.T) {
	const (
		in, out     = "InService", "OutOfService"
		registering = "Instance registration is still in progress."
		draining    = "Instance deregistration currently in progress."
		drained     = "Instance is not currently registered with the LoadBalancer."
		failing     = "Instance has failed at least the UnhealthyThreshold number of health checks consecutively."
		notPassed   = "Instance has not passed the configured HealthyThreshold number of health checks consecutively."
	)
	for _, test := range []struct {
		state, description string
		want               v1alpha1.Health
	}{
		{in, "N/A", v1alpha1.HealthHealthy},
		{in, draining, v1alpha1.HealthDraining},
		{in, drained, v1alpha1.HealthUnknown},
		{out, drained, v1alpha1.HealthGone},
		{"Unknown", drained, v1alpha1.HealthGone},
		{"Unknown", "N/A", v1alpha1.HealthUnknown},
		{out, registering, v1alpha1.HealthInitial},
		{out, notPassed, v1alpha1.HealthInitial},
		{out, failing, v1alpha1.HealthUnhealthy},
		{out, "Instance is in terminated state.", v1alpha1.HealthUnhealthy},
		{out, "A transient error occurred. Please try again later.", v1alpha1.HealthUnknown},
		{out, failing + " " + draining, v1alpha1.HealthDraining},
		{out, failing + " " + notPassed, v1alpha1.HealthUnhealthy},
		{out, drained + " " + registering, v1alpha1.HealthInitial},
	} {
		if got := classicHealth(test.state, test.description); got != test.want {
			t.Errorf("%s, %q: got %s, want %s", test.state, test.description, got, test.want)
		}
	}
}

func TestGroupHealth(t *testing.T) {
	for _, test := range []struct {
		state  types.TargetHealthStateEnum
		reason types.TargetHealthReasonEnum
		want   v1alpha1.Health
	}{
		{"healthy", "", v1alpha1.HealthHealthy},
		{"initial", "Elb.RegistrationInProgress", v1alpha1.HealthInitial},
		{"unhealthy", "Target.FailedHealthChecks", v1alpha1.HealthUnhealthy},
		{"unhealthy.draining", "", v1alpha1.HealthUnhealthy},
		{"draining", "Target.DeregistrationInProgress", v1alpha1.HealthDraining},
		{"unused", "Target.NotRegistered", v1alpha1.HealthGone},
		{"unused", "Target.NotInUse", v1alpha1.HealthUnhealthy},
		{"unused", "Target.InvalidState", v1alpha1.HealthUnhealthy},
		{"unavailable", "Target.HealthCheckDisabled", v1alpha1.HealthUnknown},
		{"something new", "", v1alpha1.HealthUnknown},
	} {
		if got := groupHealth(types.TargetHealth{State: test.state, Reason: test.reason}); got != test.want {
			t.Errorf("%s, %q: got %s, want %s", test.state, test.reason, got, test.want)
		}
	}
}
