package suite_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/lab/internal/play"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

// Settle is long, so whatever gets through here was let through.
const longSettle = `
nodes: 4
ingress: {balancer: nlb, policy: Local, replicas: 3}
offramp: {settings: {settle: {nlb: 2m}, correctBalancers: false}}`

func TestWhatTheGateHoldsAndWhatItLetsPass(t *testing.T) {
	t.Parallel()
	p := start(t, parse(t, longSettle), stage.WithOfframp)
	p.Traffic.Stop()
	first, second := ingressPodOn(t, p, "node-1"), ingressPodOn(t, p, "node-2")

	t.Log("Dry runs, by either route, pass and open nothing.")
	must(t, evict(t, p, first, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}))
	must(t, evict(t, p, first, metav1.DeleteOptions{}, client.DryRunAll))
	steps(t, p, `[{expect: {departures: [{count: 0}]}}]`)

	t.Log("A real eviction is held, with a sentence.")
	if err := evict(t, p, first, metav1.DeleteOptions{}); !apierrors.IsTooManyRequests(err) || !strings.Contains(err.Error(), "See: offramp status node-1") {
		t.Fatalf("the eviction gives %v", err)
	}
	steps(t, p, `[{expect: {targets: {node-1: deregistered}, labelled: 0}}]`)

	t.Log("One with no grace period is not.")
	must(t, evict(t, p, first, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
	steps(t, p, `[{expect: {departures: [{released: SubjectGone}, {count: 1}]}}]`)

	t.Log("A person's DELETE is not held, but the pod's stop hook is.")
	must(t, p.Kube.Delete(t.Context(), second))
	steps(t, p, `[{expect: {targets: {node-2: deregistered}}}]`)
	answers(t, p.Offramp.StopHookURL()+"/v1/stop/"+string(second.UID), "wait\n")
	answers(t, p.Offramp.StopHookURL()+"/v1/stop/unknown", "go\n")

	t.Log("A Deployment that is scaled to zero is not held.")
	steps(t, p, `[{kubectl: -n ingress scale deployment/ingress --replicas=0}]`)
	eventually(t, func(ctx context.Context) error {
		var pods corev1.PodList
		err := p.Kube.List(ctx, &pods, stage.IngressLabels)
		for _, pod := range pods.Items {
			if pod.DeletionTimestamp == nil {
				return fmt.Errorf("%s is not terminating", pod.Name)
			}
		}
		return err
	})
	steps(t, p, `[{kubectl: -n ingress get events --field-selector=reason=FailedDelete, neverPrints: offramp}]`)
	must(t, p.Err())
}

func TestEveryHoldEndsWhateverFails(t *testing.T) {
	t.Parallel()
	p := start(t, parse(t, `
nodes: 4
ingress: {balancer: nlb, policy: Cluster, replicas: 1}
cloud: {deregistrationDelay: 1h}
offramp: {settings: {holds: {eviction: 4s}}}`), stage.WithOfframp)
	p.Traffic.Stop()

	t.Log("At its ceiling a drain goes on, and the node is not called safe.")
	steps(t, p, `
  - {drain: node-4, prints: denied the request}
  - expect: {departures: [{subject: node-4, released: DeadlineReached}], event: {node: node-4, reason: DeadlineReached}}`)
	answers(t, p.Offramp.URL()+"/v1/nodes/node-4", `"safeToTerminate":false`)
	answers(t, p.Offramp.URL()+"/metrics", `offramp_releases_total{kind="Node",reason="DeadlineReached"} 1`)

	t.Log("With offramp down a drain is not held, even by a placeholder that it left.")
	steps(t, p, `[{kubectl: cordon node-3}, {expect: {placeholders: 1, labelled: 2}}]`)
	must(t, p.Offramp.KillLeader(t.Context()))
	steps(t, p, `
  - {drain: node-3, prints: evicting pod offramp/, neverPrints: denied the request}
  - kubectl: uncordon node-3 node-4
  - kubectl: cordon node-2
  - kubectl: wait node/node-2 --for=jsonpath={.spec.taints[0].timeAdded}
  - kubectl: -n ingress scale deployment/ingress --replicas=2
  - expect: {ready: {ingress: 2}}`)

	t.Log("Once it is back, it catches up with both, and tells of what got past it.")
	must(t, p.Offramp.Restart(t.Context()))
	steps(t, p, `
  - expect: {targets: {node-2: deregistered, node-3: registered, node-4: registered}, labelled: 1, placeholders: 1}
  - expect:
      event: {node: node-2, reason: PassedUnchecked}
      metrics:
        offramp_unchecked_requests_total{reason="Down",request="cordon"}: 1
        offramp_unchecked_requests_total{reason="Down",request="creation"}: 1
  - kubectl: uncordon node-2`)
	eventually(t, p.Leftovers)
	must(t, p.Err())
}

func TestTheAPIFollowsADeparture(t *testing.T) {
	t.Parallel()
	p := start(t, parse(t, "ingress: {balancer: clb, policy: Cluster, replicas: 1}"), stage.WithOfframp)
	url := p.Offramp.URL()
	answers(t, url+"/healthz", "ok")
	answers(t, url+"/v1/nodes/node-3", `"safeToTerminate":false`)
	steps(t, p, `[{kubectl: cordon node-3}]`)
	answers(t, url+"/v1/nodes/node-3", `"safeToTerminate":true`)
	answers(t, url+"/v1/departures", `"phase":"Released","reason":"Drained"`)
	answers(t, url+"/metrics", `offramp_departures{kind="Node",phase="Released"} 1`)

	t.Log("Its word is good: the instance goes, and no request is lost.")
	steps(t, p, `[{terminate: node-3}, {expect: {departures: [{phase: Done}]}}]`)
	eventually(t, p.Leftovers)
	if result := p.End(0, nil); !result.OK || result.Sent == 0 {
		t.Errorf("%+v", result)
	}

	t.Log("The API server refuses a Departure whose hold would not end, or that Go could not read.")
	const departure = `{apiVersion: offramp.dev/v1alpha1, kind: Departure, metadata: {name: bad}, spec: {subject: {kind: Node, name: node-1, uid: uid}, causes: [{type: Mine, %s}]}}`
	for cause, want := range map[string]string{`floor: One, since: "2030-01-01T00:00:00Z"`: "needs a ceiling", `floor: Half, since: "2030-01-01t00:00:00z"`: "since"} {
		if err := p.Apply(t.Context(), fmt.Sprintf(departure, cause)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the cause {%s} gives %v", cause, err)
		}
	}
}

func ingressPodOn(t *testing.T, p *play.Play, node string) *corev1.Pod {
	t.Helper()
	var pods corev1.PodList
	must(t, p.Kube.List(t.Context(), &pods, stage.IngressLabels, client.MatchingFields{"spec.nodeName": node}))
	if len(pods.Items) != 1 {
		t.Fatalf("%s runs %d ingress pods", node, len(pods.Items))
	}
	return &pods.Items[0]
}

func evict(t *testing.T, p *play.Play, pod *corev1.Pod, body metav1.DeleteOptions, options ...client.SubResourceCreateOption) error {
	return p.Kube.SubResource("eviction").Create(t.Context(), pod, &policyv1.Eviction{DeleteOptions: &body}, options...)
}

func answers(t *testing.T, url, part string) {
	t.Helper()
	eventually(t, func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		body, err := io.ReadAll(response.Body)
		if response.StatusCode != http.StatusOK || !strings.Contains(string(body), part) {
			return fmt.Errorf("%s answers %s without %q: %.2000s", url, response.Status, part, body)
		}
		return err
	})
}

func TestAMalformedAnnotationIsNamedAndTheOthersApply(t *testing.T) {
	t.Parallel()
	p := start(t, parse(t, `
ingress:
  balancer: nlb
  policy: Cluster
  replicas: 1
  annotations: {offramp.dev/floor: most, offramp.dev/settle: 1s, offramp.dev/release-at: quiet}
cloud: {deregistrationDelay: 1h}
offramp: {settings: {settle: {nlb: 2m}}}`), stage.WithOfframp)
	p.Traffic.Stop()
	steps(t, p, `
  - expect: {event: {reason: InvalidAnnotation, message: 'offramp.dev/floor cannot be "most"'}}
  - kubectl: cordon node-3
  - expect: {departures: [{subject: node-3, released: Quiet}]}`)
	must(t, p.Err())
}
