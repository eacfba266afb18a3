package suite_test

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/aws/notice"
	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/play"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

func nodeCalled(ctx context.Context, p *play.Play, name string) (*corev1.Node, error) {
	node := &corev1.Node{}
	return node, p.Kube.Get(ctx, client.ObjectKey{Name: name}, node)
}

// The mock is AWS's own, so it checks the agent against code that is not ours.
func TestTheAgentReadsTheMetadataMockAndChangesNothingElse(t *testing.T) {
	t.Parallel()
	const instance = "i-1234567890abcdef0"
	program, err := binaries.MetadataMock(t.Context(), func(string) {})
	must(t, err)
	p := start(t, parse(t, fmt.Sprintf("{nodes: 1, foreignNodes: [{name: mocked, providerID: 'aws:///a/%s'}], offramp: {agent: true}}", instance)), stage.WithOfframp)
	addresses, err := p.Box.Addresses(t.Context(), 1)
	must(t, err)
	host, port, _ := net.SplitHostPort(addresses[0])
	cmd := p.Box.Command(t.Context(), program, "--hostname", host, "--port", port, "--imdsv2")
	cmd.Env = []string{"HOME=" + p.Box.Path()}
	mock, err := p.Box.Start("metadata-mock", cmd)
	must(t, err)
	must(t, mock.Await(t.Context(), time.Minute, func(ctx context.Context) error {
		_, err := notice.NewMetadata("http://" + addresses[0]).InstanceID(ctx)
		return err
	}))

	t.Log("It copies all three of the mock's notices, and the controller acts on them.")
	_, err = p.StartAgent(t.Context(), "mocked", "http://"+addresses[0])
	must(t, err)
	eventually(t, func(ctx context.Context) error {
		node, err := nodeCalled(ctx, p, "mocked")
		notices, _ := notice.ParseNotices(node.Annotations[v1alpha1.NoticesAnnotation], instance)
		left := map[notice.Kind]time.Duration{}
		for _, notice := range notices.Notices {
			left[notice.Kind] = time.Until(notice.Deadline)
		}
		if err == nil && (len(left) != 3 || left[notice.KindSpot] < time.Minute || left[notice.KindSpot] > 2*time.Minute) {
			err = fmt.Errorf("it has %v", notices)
		}
		return err
	})
	steps(t, p, `[{expect: {departures: [{subject: mocked, cause: Spot}, {subject: node-1, count: 0}], tainted: 1}}]`)

	t.Log("Its token can change that one annotation of that one Node.")
	kubeconfig, err := p.AgentKubeconfig(t.Context(), "node-1")
	must(t, err)
	patch := func(ctx context.Context, node, text string) error {
		const asAgent = `{apiVersion: v1, kind: Node, metadata: {name: %s%s}`
		cmd := p.Box.Command(ctx, p.Programs.Kubectl, "--kubeconfig", kubeconfig, "apply", "--server-side", "--force-conflicts", "--validate=false", "--dry-run=server", "--filename=-")
		cmd.Env, cmd.Stdin = []string{"HOME=" + p.Box.Path()}, strings.NewReader(fmt.Sprintf(asAgent, node, text))
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
		return nil
	}
	const own = `, annotations: {offramp.dev/notices: x}}`
	must(t, patch(t.Context(), "node-1", own))
	for _, refused := range []struct{ node, text, message string }{
		{"mocked", own, "only the Node that it runs on"},
		{"node-1", `, annotations: {other: x}}`, "only the annotation"},
		{"node-1", `, labels: {other: x}}`, "only the annotation"},
		{"node-1", `, finalizers: [example.com/x]}`, "only the annotation"},
		{"node-1", `}, spec: {unschedulable: true}`, "only the annotation"},
	} {
		eventually(t, func(ctx context.Context) error {
			if err := patch(ctx, refused.node, refused.text); err == nil || !strings.Contains(err.Error(), refused.message) {
				return fmt.Errorf("on %s, %s gives: %w", refused.node, refused.text, err)
			}
			return nil
		})
	}
}

func TestAMessageStaysUntilItIsStoredAndAPersonCanAskForADrain(t *testing.T) {
	t.Parallel()
	p := start(t, parse(t, "{ingress: {balancer: nlb, policy: Cluster, replicas: 1}, nodes: 4, offramp: {queue: true}}"), stage.WithOfframp)
	steps(t, p, `
  - apply: |
      apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingAdmissionPolicy
      metadata: {name: refuse}
      spec:
        matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}]}
        validations: [{expression: "object.metadata.name != 'node-4'"}]
      ---
      apiVersion: admissionregistration.k8s.io/v1
      kind: ValidatingAdmissionPolicyBinding
      metadata: {name: refuse}
      spec: {policyName: refuse, validationActions: [Deny]}`)
	eventually(t, func(ctx context.Context) error {
		if _, err := p.Kubectl(ctx, "label", "node", "node-4", "a=b", "--dry-run=server"); err == nil {
			return fmt.Errorf("the policy does not apply yet")
		}
		return nil
	})
	steps(t, p, `
  - spot: node-4
  - expect: {queued: 1, departures: [{count: 0}], metrics: {'offramp_queue_messages_total{result="failed"}': 1 or more}}
  - kubectl: delete validatingadmissionpolicybinding refuse
  - expect: {queued: 0, departures: [{subject: node-4, cause: Spot}]}`)

	t.Log("A Departure made by hand drains a node, and deleting it puts the node back.")
	node, err := nodeCalled(t.Context(), p, "node-1")
	must(t, err)
	must(t, p.Apply(t.Context(), fmt.Sprintf(`
apiVersion: offramp.dev/v1alpha1
kind: Departure
metadata: {name: by-hand}
spec:
  subject: {kind: Node, name: node-1, uid: %s}
  causes: [{type: Manual, floor: One, evictor: Offramp, since: %q, ceiling: %q}]`,
		node.UID, time.Now().UTC().Format(time.RFC3339), time.Now().Add(time.Hour).UTC().Format(time.RFC3339))))
	steps(t, p, `
  - expect: {departures: [{subject: node-1, released: Drained, status: '"outcome":"Stopped"'}], tainted: 2, cordoned: 0}
  - kubectl: delete departure by-hand
  - expect: {targets: {node-1: registered}, tainted: 1}`)
	if p.Traffic.Stop(); p.Traffic.Counts().Dropped > 0 {
		t.Errorf("%+v", p.Traffic.Counts())
	}
}
