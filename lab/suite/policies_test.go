package suite_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/offramp-dev/offramp/lab/internal/realnode"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

// RBAC allows each of these requests, so only the chart's admission policies can refuse one.
func TestOfframpsAccountCanChangeOnlyTheFieldsThatItNeeds(t *testing.T) {
	t.Parallel()
	p := start(t, parse(t, "{ingress: {balancer: nlb, policy: Cluster, replicas: 1}, offramp: {settings: {serving: {enabled: true}}}}"), stage.WithOfframp)
	p.Traffic.Stop()
	steps(t, p, `
  - kubectl: label node node-3 node.kubernetes.io/exclude-from-external-load-balancers=true
  - kubectl: taint node node-3 example.com/theirs:NoSchedule
  - kubectl: wait node/node-1 --for=condition=offramp.dev/Serving
  # kubectl reads what it patches.
  - kubectl: create clusterrole status --verb=get --resource=nodes/status
  - kubectl: create clusterrolebinding status --clusterrole=status --serviceaccount=offramp:offramp`)
	name, err := p.Kubectl(t.Context(), "--namespace=ingress", "get", "pods", "--output=name")
	must(t, err)
	try := func(allowed bool, args ...string) {
		t.Helper()
		output, err := p.Kubectl(t.Context(), append(args, "--as="+stage.Account, "--dry-run=server")...)
		// A policy that cannot be evaluated refuses too, with another message.
		refused := strings.Contains(output, "denied request: offramp may") || strings.Contains(output, "denied request: a placeholder may")
		if allowed && (err != nil || strings.Contains(output, "no change")) || !allowed && !refused {
			t.Errorf("kubectl %s, which is to be allowed: %t, gives: %s", args, allowed, output)
		}
	}

	const (
		service, node, theirNode = "--namespace=ingress service/ingress", "node/node-1", "node/node-3"
		status                   = node + " --subresource=status"
		validating, mutating     = "validatingwebhookconfiguration/offramp --type=json", "mutatingwebhookconfiguration/offramp --type=json"
		owner                    = `ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: a, uid: a}]`
		exclusion, taint         = "node.kubernetes.io/exclude-from-external-load-balancers", "status-taint.cluster-autoscaler.kubernetes.io/offramp"
		annotation               = "service.beta.kubernetes.io/aws-load-balancer-"
	)
	pod := "--namespace=ingress " + name
	for _, test := range []struct {
		allowed       bool
		object, patch string
	}{
		{false, pod + " --type=json", `[{op: replace, path: /spec/containers/0/image, value: other}]`},
		{false, pod, `metadata: {labels: {app.kubernetes.io/name: other}}`},
		{false, pod, `metadata: {labels: {pod-template-hash: null}}`},
		{false, pod, `metadata: {annotations: {not-offramp.dev/a: b}}`},
		{false, pod, `metadata: {finalizers: [example.com/a]}`},
		{false, pod, `metadata: {` + owner + `}`},
		{true, pod, `metadata: {labels: {app.kubernetes.io/instance: null}, annotations: {offramp.dev/isolated: '{"labels":{"app.kubernetes.io/instance":"lab"}}'}}`},
		{false, pod, `metadata: {annotations: {offramp.dev/isolated: '{"labels":{"app":"bank"}}'}}`},
		{false, pod, `metadata: {labels: {app.kubernetes.io/instance: bank}, annotations: {offramp.dev/isolated: '{"labels":{"app.kubernetes.io/instance":"lab"}}'}}`},
		{true, pod, `metadata: {labels: {offramp.dev/a: b}, annotations: {any.offramp.dev/a: b, controller.kubernetes.io/pod-deletion-cost: "-1"}}`},
		{true, pod, `metadata: {labels: {pod-template-hash: null}, annotations: {offramp.dev/replaced: a}, ` + owner + `}`},

		{false, service, `spec: {selector: {a: b}}`},
		{false, service, `metadata: {labels: {offramp.dev/a: b}}`},
		{false, service, `metadata: {annotations: {` + annotation + `internal: "true"}}`},
		{true, service, `metadata: {annotations: {offramp.dev/a: b, ` + annotation + `connection-draining-enabled: "false", ` + annotation + `connection-draining-timeout: "9"}}`},

		{false, validating, `[{op: replace, path: /webhooks/0/clientConfig/service/name, value: other}]`},
		{false, mutating, `[{op: replace, path: /webhooks/0/clientConfig, value: {url: "https://127.0.0.1:1"}}]`},
		{false, mutating, `[{op: replace, path: /webhooks/0/rules/0/resources, value: [secrets]}]`},
		{false, mutating, `[{op: remove, path: /webhooks/0/objectSelector}]`},
		{false, validating, `[{op: replace, path: /webhooks/0/failurePolicy, value: Fail}]`},
		{false, validating, `[{op: copy, from: /webhooks/0, path: /webhooks/-}, {op: replace, path: /webhooks/0/name, value: other.offramp.dev}]`},
		{true, validating, `[{op: replace, path: /webhooks/0/clientConfig/caBundle, value: YQ==}]`},

		{false, node, `spec: {unschedulable: true}`},
		{false, node, `spec: {taints: [{key: ` + taint + `, effect: NoExecute}]}`},
		{false, node, `metadata: {labels: {topology.kubernetes.io/zone: other}}`},
		{false, node, `metadata: {labels: {` + exclusion + `: "true"}}`},
		{false, node, `metadata: {annotations: {a: b}}`},
		{false, theirNode, `metadata: {labels: {` + exclusion + `: null}}`},
		{false, theirNode, `spec: {taints: null}`},
		{true, node, `metadata: {labels: {` + exclusion + `: offramp}, annotations: {owed.offramp.dev/a: b}}`},
		{true, node, `spec: {taints: [{key: ` + taint + `, effect: NoSchedule}]}`},
		{false, status, `status: {conditions: [{type: Ready, status: "False"}]}`},
		{false, status, `status: {allocatable: {pods: "1"}}`},
		{false, status, `metadata: {labels: {a: b}}`},
		{true, status, `status: {conditions: [{type: offramp.dev/Serving, status: Unknown}]}`},
	} {
		try(test.allowed, append(strings.Fields("patch "+test.object), "--patch="+test.patch)...)
	}

	t.Log("It can create no pod but a placeholder.")
	const placeholder = `{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: offramp, labels: {offramp.dev/placeholder: "true"}}, spec: {
automountServiceAccountToken: false, securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}},
containers: [{name: a, image: "` + realnode.PauseImage + `", securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]}}`
	steps(t, p, `[{kubectl: label namespace offramp pod-security.kubernetes.io/enforce-}]`)
	for _, change := range [][2]string{
		{"", ""},
		{"offramp.dev/placeholder", "other"},
		{realnode.PauseImage, "other"},
		{"name: a, image", "name: a, command: [sh], image"},
		{"containers:", "initContainers: [{name: b, image: b}], containers:"},
		{"containers:", "volumes: [{name: a, secret: {secretName: offramp-ca}}], containers:"},
		{"containers:", "hostPID: true, containers:"},
		{"Token: false", "Token: true"},
		{"allowPrivilegeEscalation: false", "privileged: true"},
	} {
		path, err := p.Box.Write("pod.yaml", []byte("---\n"+strings.Replace(placeholder, change[0], change[1], 1)))
		must(t, err)
		try(change[0] == "", "create", "--validate=false", "--filename="+path)
	}
	must(t, p.Err())

	t.Log("A run fails if a policy refuses offramp itself, even in a dry run that it does not log.")
	steps(t, p, `
  - kubectl: patch validatingadmissionpolicy offramp-placeholder --type=merge --patch={"spec":{"validations":[{"expression":"false"}]}}`)
	eventually(t, func(context.Context) error {
		if err := p.Err(); !strings.Contains(fmt.Sprint(err), "refused offramp") {
			return errors.Join(errors.New("the lab has seen no refusal"), err)
		}
		return nil
	})
}
