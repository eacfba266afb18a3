package suite_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/aws/iam"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/play"
	"github.com/offramp-dev/offramp/lab/internal/stage"
	"github.com/offramp-dev/offramp/lb"
)

// bothDefaults has an NLB that resets connections, and a Classic balancer that does not drain them.
const bothDefaults = `
ingress: {balancer: nlb, internal: clb, policy: Local, replicas: 2, connectionDraining: 0s}
offramp: {settings: {aws: {discoveryInterval: 2s}}}`

// corrected waits for the state of each kind's correction, and returns the target group's ARN.
func corrected(t *testing.T, p *play.Play, classic, network v1alpha1.CorrectionState) (arn string) {
	t.Helper()
	eventually(t, func(ctx context.Context) error {
		var list v1alpha1.BalancerList
		err := p.Kube.List(ctx, &list)
		states := map[v1alpha1.BalancerKind]v1alpha1.CorrectionState{}
		for _, b := range list.Items {
			if states[b.Spec.Kind] = ""; b.Spec.Correction != nil {
				states[b.Spec.Kind] = b.Spec.Correction.State
			}
			if b.Spec.Kind == v1alpha1.KindNLB {
				arn = b.Spec.ID
			}
		}
		if err == nil && (len(states) != 2 || states[v1alpha1.KindCLB] != classic || states[v1alpha1.KindNLB] != network) {
			err = fmt.Errorf("the corrections are %v", states)
		}
		return err
	})
	return arn
}

// asOwner calls the stand-in as Terraform would.
func asOwner(p *play.Play) *lb.Client {
	return lb.New(aws.Config{
		Region: cloud.Region, BaseEndpoint: aws.String(p.Cloud.Endpoint()),
		Credentials: credentials.NewStaticCredentialsProvider(cloud.OwnerAccessKeyID, cloud.SecretAccessKey, ""),
	}, lb.Budget{CallsPerSecond: 10, Burst: 10, CallTimeout: time.Minute})
}

func unhealthyIs(t *testing.T, p *play.Play, arn string, want model.Unhealthy) {
	t.Helper()
	eventually(t, func(ctx context.Context) error {
		got, _, err := asOwner(p).Unhealthy(ctx, arn)
		if err == nil && got != want {
			err = fmt.Errorf("the target group has %+v", got)
		}
		return err
	})
}

var awsDefault, keepsConnections = model.Unhealthy{Terminates: true}, model.Unhealthy{IntervalSeconds: 300}

func TestCorrectionsAreShownAndAreUndoneWithTheSetting(t *testing.T) {
	t.Parallel()
	p := start(t, parse(t, bothDefaults), stage.WithOfframp)
	p.Traffic.Stop()
	arn := corrected(t, p, v1alpha1.CorrectionMade, v1alpha1.CorrectionMade)
	unhealthyIs(t, p, arn, keepsConnections)
	answers(t, p.Offramp.URL()+"/v1/balancers", `"key":"`+v1alpha1.IntervalAttribute+`","from":"0","to":"300"`)
	says(t, p, "Corrected", true, "status")

	t.Log("The record outlives the leader and the Balancers.")
	must(t, p.Offramp.KillLeader(t.Context()))
	steps(t, p, `[{kubectl: delete balancers --all}]`)
	addresses, err := p.Box.Addresses(t.Context(), 2)
	must(t, err)
	settings, err := p.Box.Write("off.yaml", fmt.Appendf(nil, "{correctBalancers: false, namespace: offramp, stopHook: {listen: %q}}", addresses[1]))
	must(t, err)
	binary, err := binaries.Offramp(t.Context(), p.Say)
	must(t, err)
	cmd := p.Box.Command(t.Context(), binary, "run", "--cluster-name", stage.ClusterName, "--config", settings, "--listen", addresses[0], "--webhooks=false", "--leader-elect=false")
	cmd.Env = p.Env()
	_, err = p.Box.Start("uncorrecting", cmd)
	must(t, err)
	unhealthyIs(t, p, arn, awsDefault)
	corrected(t, p, "", "")
	steps(t, p, `
  - expect: {event: {reason: CorrectionUndone}}
  - kubectl: -n offramp wait --for=delete configmap/offramp-corrections
  - {kubectl: -n ingress get services --output=yaml, neverPrints: connection-draining}`)
}

func TestACorrectionYieldsToPeople(t *testing.T) {
	t.Parallel()
	p := start(t, parse(t, bothDefaults), stage.WithOfframp)
	p.Traffic.Stop()
	arn := corrected(t, p, v1alpha1.CorrectionMade, v1alpha1.CorrectionMade)
	steps(t, p, `[{kubectl: -n ingress annotate service --all --overwrite `+v1alpha1.DrainingAnnotation+`=false}]`)
	for range 3 {
		unhealthyIs(t, p, arn, keepsConnections)
		must(t, asOwner(p).Modify(t.Context(), arn, v1alpha1.Change{Key: v1alpha1.IntervalAttribute, To: "0"}))
		must(t, asOwner(p).Modify(t.Context(), arn, v1alpha1.Change{Key: v1alpha1.TerminationAttribute, To: "true"}))
	}
	corrected(t, p, v1alpha1.CorrectionDeclared, v1alpha1.CorrectionGivenUp)
	steps(t, p, `[{expect: {event: {reason: BalancerNotCorrected, message: given up}}}]`)
	unhealthyIs(t, p, arn, awsDefault)

	must(t, p.Offramp.KillLeader(t.Context()))
	steps(t, p, `[{kubectl: -n offramp delete lease offramp}]`)
	says(t, p, "safe to remove", true, "cleanup")
	steps(t, p, `
  - {kubectl: -n ingress get services --output=yaml, prints: 'connection-draining-enabled: "false"'}
  - {kubectl: -n offramp get configmaps, neverPrints: corrections}`)
}

func TestAnEarlierReleasesPolicyGoesOnWorking(t *testing.T) {
	t.Parallel()
	p := start(t, parse(t, "{nodes: 3, ingress: {balancer: nlb, policy: Cluster, replicas: 2}, group: {noHook: true}, offramp: {settings: {autoScaling: {createHook: false}}}}"), stage.WithOfframp)
	p.Traffic.Stop()
	earlier, err := iam.New(iam.Scope{Cluster: stage.ClusterName}, iam.Features{AutoScaling: true})
	must(t, err)
	document, err := json.Marshal(earlier)
	must(t, err)
	must(t, p.Cloud.Enforce(document))
	began := time.Now()
	steps(t, p, `
  - crash: leader
  - kubectl: -n ingress patch service ingress --patch={"spec":{"externalTrafficPolicy":"Local"}}
  - expect: {event: {reason: BalancerNotCorrected, message: ModifyTargetGroupAttributes}, healthy: 2}
  - {kubectl: -n offramp get configmaps, neverPrints: corrections}
  - kubectl: cordon node-3
  - expect: {labelled: 1}
  - kubectl: -n ingress delete pods --field-selector spec.nodeName=node-1 --wait=false
  - expect: {departures: [{kind: Pod, risk: StoppedEarly, status: ModifyTargetGroupAttributes}]}`)
	for _, action := range []string{"ModifyTargetGroupAttributes", "DescribeInstances"} {
		eventually(t, func(ctx context.Context) error {
			if printed, _ := p.CLI(ctx, "doctor"); !strings.Contains(printed, "WARNING  iam-permission-missing") || !strings.Contains(printed, ":"+action+",") {
				return fmt.Errorf("the doctor does not name %s:\n%s", action, printed)
			}
			return nil
		})
		calls := slices.DeleteFunc(p.Cloud.CallsSince(began), func(call cloud.Call) bool { return call.Action != action })
		// A change of policy makes a new target group, and the old one may be met first.
		if len(calls) > 2 {
			t.Errorf("%s was tried %d times", action, len(calls))
		}
	}
}
