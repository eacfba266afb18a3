package suite_test

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lb"
)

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
		attributes := model.Attributes{Classic: model.ClassicAttributes{IdleSeconds: 60}}
		traffic := &v1alpha1.Traffic{LoadBalancer: id, Ports: ports, CheckPort: ports[0], CheckSeconds: 5}
		if kind == v1alpha1.KindNLB {
			attributes = model.Attributes{Group: model.GroupAttributes{TCP: true, Unhealthy: model.Unhealthy{Terminates: true}}}
			host, _, _ := strings.Cut(network.DNSName(), ".")
			traffic = &v1alpha1.Traffic{LoadBalancer: "net/" + strings.Replace(host, "-", "/", 1), KeepsClientAddress: true, CheckSeconds: 5}
		}
		// The stand-in's default is two checks, 5 s apart.
		return lb.Balancer{
			Ref: v1alpha1.BalancerRef{Kind: kind, ID: id}, TargetType: "instance", DrainingSeconds: seconds, UnhealthyAfterSeconds: 10, CheckSeconds: 5, HealthyChecks: 2,
			ResetsUnhealthy: resets, CrossZoneOff: true, Ports: ports, Attributes: attributes, Traffic: traffic,
		}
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
	for code, want := range map[string]error{"ExpiredToken": model.ErrExpired, "AccessDenied": model.ErrDenied} {
		lift := a.fail("DescribeLoadBalancers", code)
		a.wantErr(a.client().Check(t.Context()), want)
		// A refused listing does not mean that the balancer is not there.
		a.wantErr(a.client().Find(t.Context(), "lab", []string{"web"})["web"].Err, want)
		lift()
	}
	a.config.Credentials = credentials.NewStaticCredentialsProvider("UNKNOWN", "unknown", "")
	a.wantErr(a.client().Check(t.Context()), model.ErrCredentials)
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

func (b *awsBalancer) await(done func(model.Reading) bool) model.Reading {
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

func (b *awsBalancer) readNow() model.Reading {
	b.t.Helper()
	now := time.Now()
	b.monitor.ReadAt(b.ref, now)
	return b.await(func(r model.Reading) bool { return !r.At.Before(now) })
}

func (b *awsBalancer) failedRead() model.Reading {
	b.t.Helper()
	b.monitor.ReadAt(b.ref, time.Now())
	return b.await(func(r model.Reading) bool { return r.Err != nil })
}

// writeTogether has one caller per instance. A stalled read keeps the watcher
// busy meanwhile, so that the batch does not depend on how they are scheduled.
func (b *awsBalancer) writeTogether(write func(v1alpha1.TargetRef), ids ...string) model.Reading {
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
	return b.await(func(r model.Reading) bool { return len(r.Pending) == 0 })
}

func (b *awsBalancer) wantHealth(reading model.Reading, want v1alpha1.Health, ids ...string) {
	b.t.Helper()
	for _, id := range ids {
		awsEqual(b.t, want, reading.Member(b.target(id).Target).Health)
	}
}

func (b *awsBalancer) wantOnlyFailure(reading model.Reading, id string, want error) {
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
		b.wantOnlyFailure(reading, stranger, model.ErrInvalidTarget)
		awsEqual(t, b.ids[:1], b.balancer.Registered())
	})
}

func TestAWSATerminatedInstanceDoesNotSpoilARegistration(t *testing.T) {
	forEachAWSKind(t, func(t *testing.T, b *awsBalancer) {
		added := b.launch(4)
		b.ok(b.Terminate(added[0]))
		b.wantOnlyFailure(b.writeTogether(b.monitor.Register, added...), added[0], model.ErrInvalidTarget)
		awsEqual(t, slices.Sorted(slices.Values(slices.Concat(b.ids, added[1:]))), b.balancer.Registered())
	})
}

func TestAWSADeniedWriteIsReportedUntilOneSucceeds(t *testing.T) {
	forEachAWSKind(t, func(t *testing.T, b *awsBalancer) {
		lift := b.fail(b.deregister, "AccessDenied")
		reading := b.writeTogether(b.monitor.Deregister, b.ids[0])
		b.wantOnlyFailure(reading, b.ids[0], model.ErrDenied)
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
		before := model.Reading{}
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
			before, health = b.await(func(r model.Reading) bool { return r.Err == nil }), v1alpha1.HealthDraining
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
		reading := b.await(func(r model.Reading) bool { return len(r.Pending) == 0 })
		b.wantOnlyFailure(reading, b.ids[0], context.DeadlineExceeded)
		b.wantHealth(reading, v1alpha1.HealthHealthy, b.ids[0])
	})
}
