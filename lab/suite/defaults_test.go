package suite_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

func TestAGroupGetsItsHookOnceIAMAllowsItAndCleanupTakesOnlyThatOne(t *testing.T) {
	t.Parallel()
	p := start(t, parse(t, "{ingress: {balancer: nlb, policy: Cluster, replicas: 1}, offramp: {settings: {aws: {discoveryInterval: 20s}}}}"), stage.WithOfframp)
	lift, err := p.Cloud.Fail("PutLifecycleHook", "AccessDenied")
	must(t, err)
	added, err := p.Cloud.CreateGroup("added", cloud.Tags{"kubernetes.io/cluster/" + stage.ClusterName: "owned"})
	must(t, err)
	answers(t, p.Offramp.URL()+"/v1/findings", "autoscaling:PutLifecycleHook")
	answers(t, p.Offramp.URL()+"/v1/status", "The lifecycle hook is missing on added. Allow autoscaling:PutLifecycleHook.")

	t.Log("Meanwhile the group whose hook was made by hand is protected, and the denial is seldom repeated.")
	steps(t, p, `[{scaleIn: node-3}, {expect: {terminated: [node-3], departures: [{subject: node-3, released: Drained}]}}, {wait: 5s}]`)
	denied, err := p.Offramp.Metric(t.Context(), `offramp_aws_calls_total{operation="PutLifecycleHook",result="denied",service="Auto Scaling"}`)
	must(t, err)
	log, err := os.ReadFile(p.Box.LogPath("offramp-1"))
	must(t, err)
	// It polls every second.
	if logged := bytes.Count(log, []byte("put the hook")); denied < 2 || denied > 6 || logged != 1 {
		t.Errorf("%g calls were denied, and %d logged", denied, logged)
	}
	lift()
	eventually(t, func(context.Context) error {
		if hooks := added.Hooks(); len(hooks) != 1 {
			return fmt.Errorf("the group has %v", hooks)
		}
		return nil
	})

	must(t, p.Offramp.StopLeader(t.Context()))
	says(t, p, "which offramp put on added", true, "cleanup", "--cluster-name", stage.ClusterName)
	if p.Traffic.Stop(); len(added.Hooks()) != 0 || len(p.Group.Hooks()) != 1 || p.Traffic.Counts().Dropped > 0 {
		t.Errorf("the hooks are %v and %v, after %+v", added.Hooks(), p.Group.Hooks(), p.Traffic.Counts())
	}
}

func TestConfigMapsAreReadOnlyInNamedNamespaces(t *testing.T) {
	t.Parallel()
	for offramp, readable := range map[string]bool{"{}": false, "{ingressNamespaces: [ingress]}": true} {
		t.Run(offramp, func(t *testing.T) {
			p := start(t, parse(t, "{ingress: {balancer: clb, policy: Cluster, replicas: 1}, offramp: "+offramp+"}"), stage.WithOfframp)
			p.Traffic.Stop()
			steps(t, p, `
  - kubectl: -n ingress create configmap options --from-literal=use-proxy-protocol=true
  - kubectl: -n ingress patch deployment/ingress --type=json --patch=[{"op":"add","path":"/spec/template/spec/containers/0/args/1","value":"--configmap=ingress/options"}]`)
			if output, err := p.Kubectl(t.Context(), "--as="+stage.Account, "-n", "ingress", "get", "configmap/options"); (err == nil) != readable {
				t.Errorf("offramp's account gets: %s", output)
			}
			answers(t, p.Offramp.URL()+"/v1/findings", map[bool]string{false: "may not read configmap/", true: "proxy-protocol-mismatch"}[readable])
			if printed, _ := p.CLI(t.Context(), "doctor"); !strings.Contains(printed, "proxy-protocol-mismatch") || strings.Contains(printed, "configmap-not-read") {
				t.Errorf("with an administrator's rights, the doctor finds:\n%s", printed)
			}
			must(t, p.Err())
		})
	}
}
