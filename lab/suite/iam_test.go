package suite_test

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/aws/autoscaling"
	"github.com/offramp-dev/offramp/internal/aws/iam"
	"github.com/offramp-dev/offramp/internal/aws/instances"
	"github.com/offramp-dev/offramp/internal/aws/notice"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/lab/internal/cloud"
)

// These tests drive lb and fleet against the AWS stand-in, under offramp's own policy.

var labScope = iam.Scope{Cluster: "lab"}

func (a *awsAccount) enforce(scope iam.Scope, features iam.Features) iam.Policy {
	policy, err := iam.New(scope, features)
	a.ok(err)
	document, err := json.Marshal(policy)
	a.ok(err)
	a.ok(a.Enforce(document))
	return policy
}

func (a *awsAccount) tagged(kind v1alpha1.BalancerKind, tags cloud.Tags) *awsBalancer {
	b, listeners := &awsBalancer{awsAccount: a}, []cloud.Listener{{Port: 80, InstancePort: 30080}}
	var err error
	if kind == v1alpha1.KindCLB {
		b.balancer, err = a.CreateClassic(cloud.ClassicSpec{Name: "web", Tags: tags, Listeners: listeners})
		a.ok(err)
		b.ref, b.read = v1alpha1.BalancerRef{Kind: kind, ID: "web"}, "DescribeInstanceHealth"
	} else {
		b.balancer, err = a.CreateNetwork(cloud.NetworkSpec{Name: "web", Tags: tags, Listeners: listeners})
		a.ok(err)
		b.ref, b.read, b.port = v1alpha1.BalancerRef{Kind: kind, ID: b.balancer.TargetGroupARNs()[0]}, "DescribeTargetHealth", listeners[0].InstancePort
	}
	b.fill()
	return b
}

// swap deregisters a member and registers a newcomer. Both must end in want, and take effect only if that is nil.
func (b *awsBalancer) swap(want error) {
	b.t.Helper()
	leaving, joining := b.ids[0], b.launch(1)[0]
	b.wantErr(b.writeTogether(b.monitor.Deregister, leaving).Failures[b.target(leaving).Target].Err, want)
	b.wantErr(b.writeTogether(b.monitor.Register, joining).Failures[b.target(joining).Target].Err, want)
	awsEqual(b.t, want != nil, slices.Contains(b.balancer.Registered(), leaving))
	awsEqual(b.t, want == nil, slices.Contains(b.balancer.Registered(), joining))
}

func (b *awsBalancer) find() error {
	return b.client().Find(b.t.Context(), "lab", []string{b.balancer.DNSName()})[b.balancer.DNSName()].Err
}

func TestIAMAllowsWritesOnlyToTheClustersBalancers(t *testing.T) {
	t.Parallel()
	both, network := []v1alpha1.BalancerKind{v1alpha1.KindCLB, v1alpha1.KindNLB}, []v1alpha1.BalancerKind{v1alpha1.KindNLB}
	for _, owner := range []struct {
		name, key, value string
		makes            []v1alpha1.BalancerKind
	}{
		{"cloud controller", "kubernetes.io/cluster/NAME", "owned", both},
		{"shared", "kubernetes.io/cluster/NAME", "shared", both},
		{"legacy", "KubernetesCluster", "NAME", both},
		{"load balancer controller", "elbv2.k8s.aws/cluster", "NAME", network},
		{"Auto Mode", "eks:eks-cluster-name", "NAME", network},
	} {
		for _, kind := range owner.makes {
			for cluster, want := range map[string]error{"lab": nil, "lab-2": model.ErrDenied} {
				t.Run(owner.name+"/"+string(kind)+"/"+cluster, func(t *testing.T) {
					named := strings.NewReplacer("NAME", cluster).Replace
					b := newAWSAccount(t, cloud.Options{}).tagged(kind, cloud.Tags{named(owner.key): named(owner.value)})
					b.enforce(labScope, iam.Features{CorrectBalancers: true})
					b.swap(want)
					if kind == v1alpha1.KindNLB {
						b.wantErr(b.client().Modify(t.Context(), b.ref.ID, v1alpha1.Change{Key: v1alpha1.TerminationAttribute, To: "false"}), want)
					}
					// Discovery reads the tag as the policy does.
					awsEqual(t, want == nil, b.find() == nil)
				})
			}
		}
	}
	for _, kind := range both {
		t.Run("untagged/"+string(kind), func(t *testing.T) {
			b := newAWSAccount(t, cloud.Options{}).tagged(kind, nil)
			b.enforce(labScope, iam.Features{})
			b.swap(model.ErrDenied)
		})
	}
}

func TestIAMAllowsNoWriteElsewhere(t *testing.T) {
	b := newAWSAccount(t, cloud.Options{}).tagged(v1alpha1.KindNLB, cloud.Tags{"kubernetes.io/cluster/lab": "owned"})
	b.enforce(iam.Scope{Cluster: "lab", Partition: "aws-cn"}, iam.Features{})
	b.swap(model.ErrDenied)
	b.enforce(iam.Scope{Cluster: "lab", Account: "000000000000"}, iam.Features{})
	b.swap(model.ErrDenied)
	b.enforce(iam.Scope{Cluster: "lab", Region: cloud.Region, Account: strings.Split(b.ref.ID, ":")[4]}, iam.Features{})
	b.swap(nil)
	b.enforce(iam.Scope{Cluster: "lab", Region: "eu-west-1"}, iam.Features{})
	b.wantErr(b.find(), model.ErrDenied)
}

func TestIAMAllowsHookCallsOnlyOnTheClustersGroups(t *testing.T) {
	a := newAWSAccount(t, cloud.Options{})
	ours, theirs := a.scaleIn("ours", "lab", "offramp"), a.scaleIn("theirs", "lab-2", "offramp")
	_, err := a.CreateGroup("untagged", nil)
	a.ok(err)
	denied := func(action autoscaling.Action) {
		t.Helper()
		a.wantErrAbout(a.hooks().Heartbeat(t.Context(), action), "AccessDenied")
		a.wantErrAbout(a.hooks().Complete(t.Context(), action), "AccessDenied")
		awsEqual(t, false, a.Terminated(action.InstanceID))
	}
	a.enforce(labScope, iam.Features{})
	denied(autoscaling.Action{InstanceID: ours, Group: "ours"})

	a.enforce(labScope, iam.Features{AutoScaling: true})
	denied(autoscaling.Action{InstanceID: theirs, Group: "theirs"})
	denied(autoscaling.Action{InstanceID: theirs, Group: "untagged"})
	a.ok(a.hooks().Complete(t.Context(), autoscaling.Action{InstanceID: ours, Group: "ours"}))
	awsEqual(t, true, a.Terminated(ours))
}

func TestIAMAllowsExactlyWhatIsCalled(t *testing.T) {
	a := newAWSAccount(t, cloud.Options{})
	a.CreateQueue()
	queueName, err := settings.Queue{URL: cloud.QueueURL}.Parse()
	a.ok(err)
	policy := a.enforce(labScope, iam.Features{AutoScaling: true, CreateHook: true, ProtectInstances: true, CorrectBalancers: true, SecurityGroups: true, Queue: queueName})
	for _, kind := range []v1alpha1.BalancerKind{v1alpha1.KindCLB, v1alpha1.KindNLB} {
		b := a.tagged(kind, cloud.Tags{"kubernetes.io/cluster/lab": "owned"})
		a.ok(b.find())
		b.swap(nil)
		if kind == v1alpha1.KindNLB {
			a.ok(a.client().Modify(t.Context(), b.ref.ID, v1alpha1.Change{Key: v1alpha1.TerminationAttribute, To: "false"}))
		}
	}
	id, hooks := a.scaleIn("nodes", "lab", "offramp"), a.hooks()
	ec2 := instances.Client{Config: a.config, CallTimeout: time.Minute, Called: func(string, string, error) {}}
	_, err = ec2.BalancerAddresses(t.Context(), []string{"net/gone/0"})
	a.ok(err)
	groups, err := ec2.SecurityGroups(t.Context(), []string{id, "i-0gone"})
	a.ok(err)
	awsEqual(t, []int{2, 1, 0}, []int{len(groups), len(groups[id]), len(groups["i-0gone"])})
	waits, err := hooks.Poll(t.Context())
	a.ok(err)
	a.ok(hooks.Heartbeat(t.Context(), waits[id]))
	a.ok(hooks.Complete(t.Context(), waits[id]))

	pooled, err := a.CreateGroup("pooled", cloud.Tags{"kubernetes.io/cluster/lab": "owned"})
	a.ok(err)
	ids := a.launch(2)
	a.ok(errors.Join(pooled.Add(ids...), pooled.ReturnToPool(ids[0])))
	_, err = hooks.Poll(t.Context())
	member, _ := hooks.Member(ids[1])
	a.ok(errors.Join(err, hooks.Protect(t.Context(), member, true)))
	put, putErr := hooks.Ensure(t.Context(), "pooled", time.Minute)
	deleted, deleteErr := hooks.Remove(t.Context(), "pooled")
	spared, sparedErr := hooks.Remove(t.Context(), "nodes")
	a.ok(errors.Join(putErr, deleteErr, sparedErr))
	awsEqual(t, [][]string{{"offramp"}, {"offramp"}, nil}, [][]string{put, deleted, spared})

	queue := notice.NewQueue(a.config, cloud.QueueURL, "", time.Minute)
	deliveries, err := queue.Receive(t.Context())
	a.ok(errors.Join(err, queue.Delete(t.Context(), deliveries)))

	a.ok(a.Denied())
	allowed := map[string]bool{}
	for _, statement := range policy.Statement {
		for _, action := range statement.Action {
			_, name, _ := strings.Cut(action, ":")
			allowed[strings.Replace(name, "DeleteMessage", "DeleteMessageBatch", 1)] = true
		}
	}
	awsEqual(t, slices.Sorted(maps.Keys(a.CallsByAction())), slices.Sorted(maps.Keys(allowed)))
}

// A deleted balancer has no tags, so a write to it is denied where it used to be "not found".
func TestIAMDenialDoesNotHideThatABalancerIsGone(t *testing.T) {
	b := newAWSAccount(t, cloud.Options{}).tagged(v1alpha1.KindNLB, cloud.Tags{"kubernetes.io/cluster/lab": "owned"})
	b.enforce(labScope, iam.Features{})
	b.readNow()
	b.balancer.Delete()
	b.monitor.Deregister(b.target(b.ids[0]))
	b.wantHealth(b.await(func(r model.Reading) bool { return r.Missing }), v1alpha1.HealthGone, b.ids[0])
}
