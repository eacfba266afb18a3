package removers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/lab/internal/binaries"
)

// adoption makes one node Karpenter's, in a NodePool of its own.
const adoption = `
apiVersion: karpenter.kwok.sh/v1alpha1
kind: KWOKNodeClass
metadata: {name: lab}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: %[1]s}
spec:
  disruption: {consolidateAfter: Never, budgets: [{nodes: 100%%}]}
  template:
    spec: {requirements: [], nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: lab}}
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  name: %[1]s
  labels: {karpenter.sh/nodepool: %[1]s, topology.kubernetes.io/zone: %[2]s, karpenter.sh/capacity-type: %[3]s}
spec: {requirements: [], nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: lab}, %[4]s}
`

// poolsOwnPod fits on no other node, so that Karpenter launches one before it deletes this.
const poolsOwnPod = `
apiVersion: v1
kind: Pod
metadata: {name: pool-%[1]s, namespace: default}
spec:
  nodeName: %[1]s
  nodeSelector: {karpenter.sh/nodepool: %[1]s}
  terminationGracePeriodSeconds: 1
  containers: [{name: pause, image: "localhost/pause:lab"}]
`

// drift is a change of the NodePool that its node does not match.
const drift = `{"spec": {"template": {"spec": {"requirements": [{"key": "lab.offramp.dev/image", "operator": "In", "values": ["new"]}]}}}}`

func (o *originals) startKarpenter(ctx context.Context) error {
	program, err := binaries.Karpenter(ctx, o.Say)
	if err != nil {
		return err
	}
	if err := o.install(ctx, program); err != nil {
		return err
	}
	if o.instances, err = serveInstances(ctx, o.Stage); err != nil {
		return err
	}
	o.karpenter, err = o.run(ctx, "karpenter", program, []string{"LAB_INSTANCES=" + o.instances.address},
		"--disable-leader-election", "--metrics-port=0", "--health-probe-port=0", "--log-level=debug")
	return err
}

// Karpenter is given the node, and then a reason to remove it: drift, or if forced the deletion of its NodeClaim.
func (o *originals) Karpenter(ctx context.Context, d Disruption) error {
	if err := o.adopt(ctx, d); err != nil {
		return err
	}
	if d.Tainted > 0 {
		o.instances.launchTime.Store(int64(d.Tainted))
		if err := o.Apply(ctx, fmt.Sprintf(poolsOwnPod, d.Node)); err != nil {
			return err
		}
	}
	reason := []string{"patch", "nodepool", d.Node, "--type=merge", "--patch", drift}
	if d.Forced {
		reason = []string{"delete", "nodeclaim", d.Node, "--wait=false"}
	}
	if _, err := o.Kubectl(ctx, reason...); err != nil {
		return err
	}
	return o.karpenter.Await(ctx, longest, func(ctx context.Context) error {
		if _, err := o.node(ctx, d.Node); !apierrors.IsNotFound(err) {
			return cmp.Or(err, fmt.Errorf("%s is still there", d.Node))
		}
		return nil
	})
}

func (o *originals) adopt(ctx context.Context, d Disruption) error {
	node, err := o.node(ctx, d.Node)
	if err != nil {
		return err
	}
	limit, capacity := "", cmp.Or(node.Labels["karpenter.sh/capacity-type"], "on-demand")
	if d.Limit > 0 {
		limit = "terminationGracePeriod: " + d.Limit.String()
	}
	if err := o.Apply(ctx, fmt.Sprintf(adoption, d.Node, node.Labels[corev1.LabelTopologyZone], capacity, limit)); err != nil {
		return err
	}
	return o.karpenter.Await(ctx, time.Minute, func(ctx context.Context) error {
		claim, err := read[struct {
			Status struct {
				Conditions []metav1.Condition `json:"conditions"`
			} `json:"status"`
		}](ctx, o.Kube, nodeClaimKind.object("", d.Node))
		if err == nil && !meta.IsStatusConditionTrue(claim.Status.Conditions, "Initialized") {
			return errors.New("its NodeClaim is not initialized")
		}
		return err
	})
}
