package suite_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/google/go-cmp/cmp"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/fleet"
	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lb"
)

// These tests drive lb and fleet against the AWS stand-in, with no cluster.

const awsPatience = time.Minute

// Parallel tests cannot use t.Setenv.
func init() { _ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true") }

// awsAccount is a stand-in, and the way that offramp reaches it.
type awsAccount struct {
	*cloud.Cloud
	t      *testing.T
	config aws.Config
	budget lb.Budget
}

func newAWSAccount(t *testing.T, options cloud.Options) *awsAccount {
	t.Helper()
	t.Parallel()
	c, err := cloud.Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	// A Config built here reads no environment, file or instance metadata.
	config := aws.Config{
		Region: cloud.Region, BaseEndpoint: aws.String(c.Endpoint()),
		Credentials: credentials.NewStaticCredentialsProvider(cloud.AccessKeyID, cloud.SecretAccessKey, ""),
		Retryer:     func() aws.Retryer { return retry.AddWithMaxBackoffDelay(retry.NewStandard(), time.Millisecond) },
	}
	return &awsAccount{Cloud: c, t: t, config: config, budget: lb.Budget{CallsPerSecond: 10, Burst: 30, CallTimeout: awsPatience}}
}

func (a *awsAccount) ok(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

func (a *awsAccount) wantErr(err, want error) {
	a.t.Helper()
	if !errors.Is(err, want) {
		a.t.Fatalf("got the error %v, want %v", err, want)
	}
}

func (a *awsAccount) wantErrAbout(err error, want string) {
	a.t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		a.t.Fatalf("got the error %v, want one about %q", err, want)
	}
}

func awsEqual[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func (a *awsAccount) fail(action, code string) (lift func()) {
	lift, err := a.Fail(action, code)
	a.ok(err)
	return lift
}

func (a *awsAccount) stall(action string, moment cloud.Moment) *cloud.Stall {
	stall, err := a.Stall(action, moment)
	a.ok(err)
	return stall
}

// launch starts instances that pass a TCP health check.
func (a *awsAccount) launch(n int) []string {
	ids := make([]string, n)
	for i := range ids {
		ids[i] = a.Launch(func(context.Context, int32) (net.Conn, error) {
			conn, _ := net.Pipe()
			return conn, nil
		}, nil)
	}
	return ids
}

func (a *awsAccount) client() *lb.Client { return lb.New(a.config, a.budget) }

func TestAWSFind(t *testing.T) {
	a := newAWSAccount(t, cloud.Options{PageSize: 1})
	a.AddForeign(3)
	ours := cloud.Tags{"kubernetes.io/cluster/lab": "owned"}
	listeners := []cloud.Listener{{Port: 80, InstancePort: 30080}, {Port: 443, InstancePort: 30443}}
	hostname := func(b *cloud.Balancer, err error) string {
		a.ok(err)
		return b.DNSName()
	}
	network, err := a.CreateNetwork(cloud.NetworkSpec{Name: "net", Tags: ours, Listeners: listeners, DeregistrationDelay: 45 * time.Second})
	a.ok(err)
	var (
		draining = hostname(a.CreateClassic(cloud.ClassicSpec{Name: "draining", Tags: ours, Listeners: listeners, Draining: true, DrainingTimeout: time.Minute}))
		untagged = strings.ToUpper(hostname(a.CreateClassic(cloud.ClassicSpec{Name: "untagged", Listeners: listeners})))
		theirs   = hostname(a.CreateNetwork(cloud.NetworkSpec{Name: "theirs", Tags: cloud.Tags{"elbv2.k8s.aws/cluster": "prod"}, Listeners: listeners}))
		nowhere  = "nowhere.us-east-1.elb.amazonaws.com"
	)

	found := a.client().Find(t.Context(), "lab", []string{draining, untagged, network.DNSName(), theirs, nowhere})

	a.wantErrAbout(found[theirs].Err, `tagged for cluster "prod", not "lab"`)
	a.wantErrAbout(found[nowhere].Err, "no load balancer in this account and region")
	delete(found, theirs)
	delete(found, nowhere)
	balancer := func(kind v1alpha1.BalancerKind, id string, seconds int32, resets bool, ports ...int32) lb.Balancer {
		return lb.Balancer{Ref: v1alpha1.BalancerRef{Kind: kind, ID: id}, TargetType: "instance", DrainingSeconds: seconds, ResetsUnhealthy: resets, CrossZoneOff: true, Ports: ports}
	}
	groups := network.TargetGroupARNs()
	awsEqual(t, map[string]lb.Finding{
		draining:          {Balancers: []lb.Balancer{balancer(v1alpha1.KindCLB, "draining", 60, false, 30080, 30443)}},
		untagged:          {Balancers: []lb.Balancer{balancer(v1alpha1.KindCLB, "untagged", 0, true, 30080, 30443)}},
		network.DNSName(): {Balancers: []lb.Balancer{balancer(v1alpha1.KindNLB, groups[0], 45, true, 30080), balancer(v1alpha1.KindNLB, groups[1], 45, true, 30443)}},
	}, found)
	// One listing of each API, and nothing more about the foreign balancers.
	awsEqual(t, map[string]int{
		"DescribeLoadBalancers": 10, "DescribeTags": 4, "DescribeLoadBalancerAttributes": 3, "DescribeTargetGroups": 2, "DescribeTargetGroupAttributes": 2,
	}, a.CallsByAction())
}

func TestAWSRefusalsAreClassified(t *testing.T) {
	a := newAWSAccount(t, cloud.Options{})
	a.ok(a.client().Check(t.Context()))
	for code, want := range map[string]error{"ExpiredToken": lb.ErrCredentials, "AccessDenied": lb.ErrDenied} {
		lift := a.fail("DescribeLoadBalancers", code)
		a.wantErr(a.client().Check(t.Context()), want)
		// A refused listing does not mean that the balancer is not there.
		a.wantErr(a.client().Find(t.Context(), "lab", []string{"web"})["web"].Err, want)
		lift()
	}
	a.config.Credentials = credentials.NewStaticCredentialsProvider("UNKNOWN", "unknown", "")
	a.wantErr(a.client().Check(t.Context()), lb.ErrCredentials)
}

func TestAWSBudgetCoversRetriesAndBothAPIs(t *testing.T) {
	a := newAWSAccount(t, cloud.Options{})
	a.budget.CallsPerSecond, a.budget.Burst = 0.001, 5
	a.fail("DescribeLoadBalancers", "Throttling")
	// The budget refuses at once a wait that would outlast the context.
	ctx, cancel := context.WithTimeout(t.Context(), awsPatience)
	defer cancel()
	// Unchecked, this is three attempts at each API.
	a.wantErrAbout(a.client().Find(ctx, "lab", []string{"web"})["web"].Err, "call budget")
	awsEqual(t, 5, a.Calls())
}

// awsBalancer is a balancer of either kind, with four healthy instances and a Monitor.
type awsBalancer struct {
	*awsAccount
	balancer *cloud.Balancer
	ids      []string
	ref      v1alpha1.BalancerRef
	port     int32
	// The wire actions of this kind.
	read, deregister string

	monitor *lb.Monitor
	changed chan struct{}
}

func forEachAWSKind(t *testing.T, test func(*testing.T, *awsBalancer)) {
	t.Parallel()
	listeners := []cloud.Listener{{Port: 80, InstancePort: 30080}}
	for _, kind := range []v1alpha1.BalancerKind{v1alpha1.KindCLB, v1alpha1.KindNLB} {
		t.Run(string(kind), func(t *testing.T) {
			// Draining outlasts every test, on a Classic balancer because of its lag.
			b := &awsBalancer{awsAccount: newAWSAccount(t, cloud.Options{ClassicLag: time.Hour})}
			var err error
			if kind == v1alpha1.KindCLB {
				b.balancer, err = b.CreateClassic(cloud.ClassicSpec{Name: "web", Listeners: listeners, Draining: true})
				b.ok(err)
				b.ref, b.read, b.deregister = v1alpha1.BalancerRef{Kind: kind, ID: "web"}, "DescribeInstanceHealth", "DeregisterInstancesFromLoadBalancer"
			} else {
				b.balancer, err = b.CreateNetwork(cloud.NetworkSpec{Name: "web", Listeners: listeners})
				b.ok(err)
				b.ref, b.read, b.deregister = v1alpha1.BalancerRef{Kind: kind, ID: b.balancer.TargetGroupARNs()[0]}, "DescribeTargetHealth", "DeregisterTargets"
				b.port = listeners[0].InstancePort
			}
			b.fill()
			test(t, b)
		})
	}
}

func (b *awsBalancer) fill() {
	b.ids = b.launch(4)
	b.ok(b.balancer.Register(b.ids...))
	b.balancer.WarmUp(b.t.Context())
	b.watch()
}

// watch starts a Monitor that knows nothing yet, under the present budget.
func (b *awsBalancer) watch() {
	changed := make(chan struct{}, 1)
	b.monitor, b.changed = b.client().Monitor(b.t.Context()), changed
	b.monitor.Subscribe(func(v1alpha1.BalancerRef) {
		select {
		case changed <- struct{}{}:
		default:
		}
	})
}

func (b *awsBalancer) target(id string) v1alpha1.TargetRef {
	return v1alpha1.TargetRef{Balancer: b.ref, Target: v1alpha1.Target{ID: id, Port: b.port}}
}

func (b *awsBalancer) await(done func(lb.Reading) bool) lb.Reading {
	b.t.Helper()
	for timeout := time.After(awsPatience); ; {
		reading := b.monitor.Reading(b.ref)
		if done(reading) {
			return reading
		}
		select {
		case <-b.changed:
		case <-timeout:
			b.t.Fatalf("gave up waiting at %+v", reading)
		}
	}
}

func (b *awsBalancer) readNow() lb.Reading {
	b.t.Helper()
	now := time.Now()
	b.monitor.ReadAt(b.ref, now)
	return b.await(func(r lb.Reading) bool { return !r.At.Before(now) })
}

func (b *awsBalancer) failedRead() lb.Reading {
	b.t.Helper()
	b.monitor.ReadAt(b.ref, time.Now())
	return b.await(func(r lb.Reading) bool { return r.Err != nil })
}

// writeTogether has one caller per instance. A stalled read keeps the watcher
// busy meanwhile, so that the batch does not depend on how they are scheduled.
func (b *awsBalancer) writeTogether(write func(v1alpha1.TargetRef), ids ...string) lb.Reading {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.t.Context(), awsPatience)
	defer cancel()
	stall := b.stall(b.read, cloud.BeforeEffect)
	b.monitor.ReadAt(b.ref, time.Now())
	b.ok(stall.Wait(ctx))
	var callers sync.WaitGroup
	for _, id := range ids {
		callers.Go(func() { write(b.target(id)) })
	}
	callers.Wait()
	stall.Lift()
	return b.await(func(r lb.Reading) bool { return len(r.Pending) == 0 })
}

func (b *awsBalancer) wantHealth(reading lb.Reading, want v1alpha1.Health, ids ...string) {
	b.t.Helper()
	for _, id := range ids {
		awsEqual(b.t, want, reading.Member(b.target(id).Target).Health)
	}
}

func (b *awsBalancer) wantOnlyFailure(reading lb.Reading, id string, want error) {
	b.t.Helper()
	awsEqual(b.t, []v1alpha1.Target{b.target(id).Target}, slices.Collect(maps.Keys(reading.Failures)))
	b.wantErr(reading.Failures[b.target(id).Target].Err, want)
}

// A Classic balancer calls these instances InService.
func TestAWSCallersShareOneWriteAndSeeDraining(t *testing.T) {
	forEachAWSKind(t, func(t *testing.T, b *awsBalancer) {
		reading := b.writeTogether(b.monitor.Deregister, b.ids[1:]...)
		b.wantHealth(reading, v1alpha1.HealthHealthy, b.ids[0])
		b.wantHealth(reading, v1alpha1.HealthDraining, b.ids[1:]...)
		awsEqual(t, b.ids[:1], b.balancer.Registered())
		awsEqual(t, map[string]int{b.read: 2, b.deregister: 1}, b.CallsByAction())
	})
}

func TestAWSClassicInstanceIsGoneOnceDrained(t *testing.T) {
	a := newAWSAccount(t, cloud.Options{Unverified: cloud.Unverified{ClassicMemory: time.Hour}})
	classic, err := a.CreateClassic(cloud.ClassicSpec{Name: "web", Listeners: []cloud.Listener{{Port: 80, InstancePort: 30080}}})
	a.ok(err)
	b := &awsBalancer{awsAccount: a, balancer: classic, ref: v1alpha1.BalancerRef{Kind: v1alpha1.KindCLB, ID: "web"}}
	b.fill()
	// AWS calls both OutOfService.
	classic.Deregister(b.ids[0])
	a.ok(a.Terminate(b.ids[1]))
	reading := b.readNow()
	b.wantHealth(reading, v1alpha1.HealthGone, b.ids[0])
	b.wantHealth(reading, v1alpha1.HealthUnhealthy, b.ids[1])
}

func TestAWSAStrangerDoesNotSpoilADeregistration(t *testing.T) {
	forEachAWSKind(t, func(t *testing.T, b *awsBalancer) {
		stranger := b.launch(1)[0]
		b.ok(b.Terminate(stranger))
		b.ok(b.Terminate(b.ids[1]))
		reading := b.writeTogether(b.monitor.Deregister, stranger, b.ids[1], b.ids[2], b.ids[3])
		b.wantOnlyFailure(reading, stranger, lb.ErrInvalidTarget)
		awsEqual(t, b.ids[:1], b.balancer.Registered())
	})
}

func TestAWSATerminatedInstanceDoesNotSpoilARegistration(t *testing.T) {
	forEachAWSKind(t, func(t *testing.T, b *awsBalancer) {
		added := b.launch(4)
		b.ok(b.Terminate(added[0]))
		b.wantOnlyFailure(b.writeTogether(b.monitor.Register, added...), added[0], lb.ErrInvalidTarget)
		awsEqual(t, slices.Sorted(slices.Values(slices.Concat(b.ids, added[1:]))), b.balancer.Registered())
	})
}

func TestAWSADeniedWriteIsReportedUntilOneSucceeds(t *testing.T) {
	forEachAWSKind(t, func(t *testing.T, b *awsBalancer) {
		lift := b.fail(b.deregister, "AccessDenied")
		reading := b.writeTogether(b.monitor.Deregister, b.ids[0])
		b.wantOnlyFailure(reading, b.ids[0], lb.ErrDenied)
		b.wantHealth(reading, v1alpha1.HealthHealthy, b.ids[0])
		lift()
		reading = b.writeTogether(b.monitor.Deregister, b.ids[0])
		awsEqual(t, 0, len(reading.Failures))
		b.wantHealth(reading, v1alpha1.HealthDraining, b.ids[0])
	})
}

func TestAWSAFailedReadNeverMeansDrained(t *testing.T) {
	forEachAWSKind(t, func(t *testing.T, b *awsBalancer) {
		b.balancer.Deregister(b.ids[0])
		before := lb.Reading{}
		health := v1alpha1.HealthUnknown
		for _, code := range []string{"Throttling", "InternalFailure", "AccessDenied", "InvalidInstance"} {
			lift := b.fail(b.read, code)
			failed := b.failedRead()
			b.wantErrAbout(failed.Err, code)
			b.wantHealth(failed, health, b.ids[0])
			awsEqual(t, before.At, failed.At)
			awsEqual(t, false, failed.Missing)
			lift()
			// The Monitor tries again unasked.
			before, health = b.await(func(r lb.Reading) bool { return r.Err == nil }), v1alpha1.HealthDraining
		}
	})
}

func TestAWSADeletedBalancerIsMissing(t *testing.T) {
	forEachAWSKind(t, func(t *testing.T, b *awsBalancer) {
		awsEqual(t, false, b.readNow().Missing)
		b.balancer.Delete()
		reading := b.readNow()
		awsEqual(t, true, reading.Missing)
		b.wantHealth(reading, v1alpha1.HealthGone, b.ids...)
	})
}

func TestAWSAStalledCallEndsAtItsDeadline(t *testing.T) {
	forEachAWSKind(t, func(_ *testing.T, b *awsBalancer) {
		b.budget.CallTimeout = 500 * time.Millisecond
		b.watch()
		stall := b.stall(b.read, cloud.BeforeEffect)
		b.wantErr(b.failedRead().Err, context.DeadlineExceeded)
		stall.Lift()

		b.stall(b.deregister, cloud.BeforeEffect)
		b.monitor.Deregister(b.target(b.ids[0]))
		reading := b.await(func(r lb.Reading) bool { return len(r.Pending) == 0 })
		b.wantOnlyFailure(reading, b.ids[0], context.DeadlineExceeded)
		b.wantHealth(reading, v1alpha1.HealthHealthy, b.ids[0])
	})
}

// scaleIn makes a group of two with these hooks, and returns the instance that it scales in.
func (a *awsAccount) scaleIn(name, cluster string, hooks ...string) string {
	group, err := a.CreateGroup(name, cloud.Tags{"kubernetes.io/cluster/" + cluster: "owned"})
	a.ok(err)
	for _, hook := range hooks {
		a.ok(group.PutHook(cloud.Hook{Name: hook, HeartbeatTimeout: 10 * time.Minute}))
	}
	ids := a.launch(2)
	a.ok(group.Add(ids...))
	a.ok(group.ScaleIn(ids[0]))
	return ids[0]
}

func (a *awsAccount) hooks() *fleet.Hooks {
	return fleet.NewHooks(a.config, "lab", fleet.HookNames{Termination: "offramp"}, a.budget.CallTimeout)
}

func TestAWSPollFindsOnlyTheWaitsOfOurHook(t *testing.T) {
	a := newAWSAccount(t, cloud.Options{PageSize: 2})
	a.AddForeign(4)
	a.scaleIn("another-cluster", "prod", "offramp")
	a.scaleIn("another-hook", "lab", "eks")
	id := a.scaleIn("nodes", "lab", "eks", "offramp")
	hooks, start := a.hooks(), time.Now()

	first, err := hooks.Poll(t.Context())
	a.ok(err)
	awsEqual(t, map[string]fleet.Action{id: {
		InstanceID: id, Group: "nodes", Hook: "offramp", HeartbeatTimeout: 10 * time.Minute, GlobalTimeout: 1000 * time.Minute, SeenAt: first[id].SeenAt,
		State: cloud.TerminatingWait, Cause: first[id].Cause,
	}}, first)
	awsEqual(t, true, strings.Contains(first[id].Cause, "taken out of service"))
	awsEqual(t, false, first[id].SeenAt.Before(start))

	again, err := hooks.Poll(t.Context())
	a.ok(err)
	awsEqual(t, first, again)

	a.fail("DescribeAutoScalingGroups", "Throttling")
	kept, err := hooks.Poll(t.Context())
	a.wantErrAbout(err, "Throttling")
	awsEqual(t, first, kept)
}

func TestAWSOneGroupsFaultKeepsNoFinishedWait(t *testing.T) {
	a := newAWSAccount(t, cloud.Options{})
	finished, waiting := a.scaleIn("a", "lab", "offramp"), a.scaleIn("b", "lab", "offramp")
	hooks := a.hooks()
	waits, err := hooks.Poll(t.Context())
	a.ok(err)
	a.ok(hooks.Complete(t.Context(), waits[finished]))
	a.scaleIn("c", "lab", "offramp")
	a.fail("DescribeLifecycleHooks", "AccessDenied")

	waits, err = hooks.Poll(t.Context())
	a.wantErrAbout(err, "list the hooks of c")
	awsEqual(t, []string{waiting}, slices.Collect(maps.Keys(waits)))
}

func TestAWSOnlyOurHookIsCompleted(t *testing.T) {
	var events []string
	a := newAWSAccount(t, cloud.Options{OnEvent: func(sentence string) { events = append(events, sentence) }})
	id := a.scaleIn("nodes", "lab", "eks", "offramp")
	// After the first, these find the wait over, which is no error.
	for _, hook := range []string{"offramp", "offramp", "eks"} {
		action := fleet.Action{InstanceID: id, Group: "nodes", Hook: hook}
		a.ok(a.hooks().Heartbeat(t.Context(), action))
		a.ok(a.hooks().Complete(t.Context(), action))
	}
	a.Close()
	awsEqual(t, []string{id + " is in Terminating:Wait", fmt.Sprintf("hook offramp completed for %s", id)}, events)
}

func TestAWSHookCallsReportRefusalsAndStalls(t *testing.T) {
	a := newAWSAccount(t, cloud.Options{})
	action := fleet.Action{InstanceID: a.scaleIn("nodes", "lab", "offramp"), Group: "nodes", Hook: "offramp"}
	for name, call := range map[string]func(*fleet.Hooks) error{
		"RecordLifecycleActionHeartbeat": func(h *fleet.Hooks) error { return h.Heartbeat(t.Context(), action) },
		"CompleteLifecycleAction":        func(h *fleet.Hooks) error { return h.Complete(t.Context(), action) },
		"DescribeAutoScalingGroups":      func(h *fleet.Hooks) error { _, err := h.Poll(t.Context()); return err },
	} {
		// Only its text tells this error from that of a finished wait.
		lift := a.fail(name, "ValidationError")
		a.wantErrAbout(call(a.hooks()), "ValidationError")
		lift()
		a.stall(name, cloud.BeforeEffect)
		a.wantErr(call(fleet.NewHooks(a.config, "lab", fleet.HookNames{Termination: "offramp"}, 50*time.Millisecond)), context.DeadlineExceeded)
	}
}
