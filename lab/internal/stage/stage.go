// Package stage puts one lab together: a control plane, nodes, the AWS stand-in,
// an ingress, and whatever protects it.
package stage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	corelisters "k8s.io/client-go/listers/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/controlplane"
	"github.com/offramp-dev/offramp/lab/internal/lbc"
	"github.com/offramp-dev/offramp/lab/internal/machine"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/traffic"
)

// The names that every lab uses.
const (
	ClusterName = "lab"
	Namespace   = "offramp"
	HookName    = "offramp"
)

// With is what protects the traffic.
type With string

// The choices. docs/development.md explains them.
const (
	WithOfframp  With = "offramp"
	WithNone     With = "none"
	WithSleep    With = "sleep"
	WithExternal With = "external"
)

// Options say how a scenario's cluster is set up.
type Options struct {
	With With
	// RealNodes works only inside a site: see realnode.Enter.
	RealNodes  bool
	Kubernetes binaries.Version
	// Sleep is every fixed wait of WithSleep.
	Sleep time.Duration
	// Command is the program of WithExternal. Without one, its place is only made ready.
	Command []string
	// OfframpEnv has further variables for offramp, beside simulated nodes.
	OfframpEnv []string
	// NoAgents leaves it to the caller to start the agents of simulated nodes.
	NoAgents bool
	// Say is told what happens, a sentence at a time, from any goroutine.
	Say func(sentence string)

	CloudControllerKind ControllerKind
	// BalancerControllerKind can be Real only with RealNodes: see lbc.Real.
	BalancerControllerKind ControllerKind
	// RemoverKind is that of Karpenter, Argo Rollouts and the descheduler.
	RemoverKind ControllerKind
	// Unverified picks a reading wherever AWS's behaviour is not known.
	Unverified cloud.Unverified
}

// Stage is one running lab.
type Stage struct {
	Scenario scenario.Scenario
	Options

	*controlplane.ControlPlane
	Programs binaries.ControlPlane
	Kube     client.WithWatch
	Box      *sandbox.Sandbox
	Log      *slog.Logger

	Cloud           *cloud.Cloud
	Group           *cloud.Group
	CloudController CloudController
	// Offramp is nil unless the lab runs it.
	Offramp *Offramp

	// lifetime is the context of what a step starts, and the lab keeps.
	lifetime  context.Context
	resizes   atomic.Int32
	clientset kubernetes.Interface
	services  corelisters.ServiceLister
	pool      machine.Pool
	external  *sandbox.Process
	cleanups  []func()
	// apiProxy is nil unless the scenario makes the API server slow for offramp.
	apiProxy *controlplane.Proxy

	balancerControllers map[lbc.Flavour]balancerController

	mu sync.Mutex
	// instances has the id of each EC2 node, by name, and providerIDs its Node's form of that.
	instances, providerIDs map[string]string
	machines               map[string]machine.Machine
	// witnesses ends that of each simulated node.
	witnesses []context.CancelFunc
	// ownRoutes are those of the balancers that no controller made.
	ownRoutes []traffic.Route
	// cloudEvents has all that the stand-in has announced.
	cloudEvents []string
	eventTimes  []time.Time
}

// Start returns once the scenario's ingress serves. The lab runs until ctx ends, and must be closed.
func Start(ctx context.Context, s scenario.Scenario, options Options) (*Stage, error) {
	if lacking := s.NeedsSimulatedNodes(); lacking != "" && options.RealNodes {
		return nil, fmt.Errorf("%s needs %s, which real nodes lack; pass --nodes sim", s.Name, lacking)
	}
	box, err := sandbox.New()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	st := &Stage{Scenario: s, Options: options, Box: box, lifetime: ctx, instances: map[string]string{}, providerIDs: map[string]string{}, machines: map[string]machine.Machine{}, cleanups: []func(){box.Close}}
	for _, step := range []func(context.Context) error{st.openLog, st.startCloud, st.startCluster, st.prepare, st.populate} {
		if err = step(ctx); err != nil {
			break
		}
	}
	st.cleanups = append(st.cleanups, cancel)
	if err == nil {
		return st, nil
	}
	defer st.Close()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return nil, fmt.Errorf("%w (the logs are in %s)", errors.Join(err, st.Err()), st.KeepLogs())
}

// Close ends everything that the lab started.
func (st *Stage) Close() {
	for _, cleanup := range slices.Backward(st.cleanups) {
		cleanup()
	}
}

// OnClose has Close call a function, before it ends the lab.
func (st *Stage) OnClose(cleanup func()) { st.cleanups = append(st.cleanups, cleanup) }

// Err says which of the lab's programs have ended, or misbehaved, by themselves.
func (st *Stage) Err() error {
	errs := []error{st.ClusterErr()}
	if st.Offramp != nil {
		errs = append(errs, st.Offramp.Err(), st.Cloud.Denied(), st.foreignCompletion())
	}
	if st.external != nil {
		errs = append(errs, st.external.Err())
	}
	return errors.Join(errs...)
}

// ClusterErr is Err without whatever protects the traffic.
func (st *Stage) ClusterErr() error {
	var errs []error
	if st.ControlPlane != nil {
		errs = append(errs, st.ControlPlane.Err())
	}
	if st.CloudController != nil {
		errs = append(errs, st.CloudController.Err())
	}
	for _, controller := range st.balancerControllers {
		errs = append(errs, controller.Err())
	}
	return errors.Join(errs...)
}

// KeepLogs saves the logs from Close, and returns their directory.
func (st *Stage) KeepLogs() string {
	dir, err := st.Box.KeepLogs()
	if err != nil {
		st.Say(fmt.Sprintf("Not every log could be kept: %v.", err))
	}
	return dir
}

// Tell logs a sentence and says it, with nodes called by their names.
func (st *Stage) Tell(format string, args ...any) {
	sentence := fmt.Sprintf(format, args...)
	st.mu.Lock()
	for name, id := range st.instances {
		sentence = strings.ReplaceAll(sentence, id, name)
	}
	st.mu.Unlock()
	st.Log.Info(sentence)
	st.Say(sentence)
}

// StartTraffic sends requests through every balancer that serves, now or later.
func (st *Stage) StartTraffic(ctx context.Context) *traffic.Traffic {
	return traffic.Start(ctx, traffic.Config{
		Routes: st.Routes, Rate: st.Scenario.Traffic.Rate, Slow: st.Scenario.Traffic.Slow, NoKeepAlive: st.Scenario.Traffic.NoKeepAlive, ClosedByProxy: st.pool.ClosedByProxy, PassesOn: st.passesOn, Log: st.Log,
		Began: func(service string) { st.Tell("Sending requests to %s.", service) },
	})
}

// Env holds the variables that point a program at this lab and nowhere else.
func (st *Stage) Env() []string { return append(st.Cloud.Env(), "KUBECONFIG="+st.Kubeconfig) }

func (st *Stage) openLog(context.Context) error {
	file, err := st.Box.OpenLog("lab")
	if err != nil {
		return err
	}
	st.Log = slog.New(slog.NewTextHandler(file, nil))
	st.cleanups = append(st.cleanups, func() { _ = file.Close() })
	return nil
}

func (st *Stage) startCloud(context.Context) (err error) {
	// Small pages and other people's resources make every listing page.
	pageSize, foreign, wanted := 2, 3, st.Scenario.Cloud
	if wanted.Foreign > 0 {
		pageSize, foreign = 0, wanted.Foreign
	}
	st.Cloud, err = cloud.Start(cloud.Options{
		PageSize: pageSize, OnEvent: st.cloudEvent, Zones: st.Scenario.Zones, Unverified: st.Unverified,
		ClassicLag: lag(wanted.ClassicLag), NetworkLag: lag(wanted.NetworkLag), ApplicationLag: lag(wanted.ApplicationLag),
		RegistrationLag: lag(wanted.RegistrationLag), DNSTTL: lag(wanted.DNSTTL),
		Tail: cloud.Tail(wanted.Tail), GroupAttributes: wanted.TargetGroupAttributes,
	})
	if err != nil {
		return err
	}
	st.cleanups = append(st.cleanups, st.Cloud.Close)
	st.Cloud.SetDeregistrationDelay(wanted.DeregistrationDelay)
	st.Cloud.AddForeign(foreign)
	st.Group, err = st.Cloud.CreateGroup("lab-nodes", clusterTags())
	return err
}

// lag translates a scenario's, where zero is none, into the stand-in's, where zero is the default.
func lag(wanted *time.Duration) time.Duration {
	if wanted == nil {
		return 0
	}
	return cmp.Or(*wanted, cloud.None)
}

func (st *Stage) startCluster(ctx context.Context) (err error) {
	if st.Programs, err = binaries.FindControlPlane(ctx, st.Kubernetes, st.Say); err != nil {
		return err
	}
	if _, err := binaries.Helm(ctx, st.Say); err != nil {
		return err
	}
	st.Tell("Starting the control plane.")
	if st.ControlPlane, err = controlplane.Start(ctx, st.Box, st.Programs, st.Host()); err != nil {
		return err
	}
	if err := st.connect(); err != nil {
		return err
	}
	factory := informers.NewSharedInformerFactory(st.clientset, 0)
	st.services = factory.Core().V1().Services().Lister()
	if st.pool, err = st.newPool(ctx, factory); err != nil {
		return err
	}
	err = errors.Join(st.startCloudController(ctx, factory), st.startBalancerControllers(ctx, factory))
	factory.Start(ctx.Done())
	return err
}

func (st *Stage) connect() (err error) {
	if st.clientset, err = kubernetes.NewForConfig(st.Config); err != nil {
		return err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return err
	}
	st.Kube, err = client.NewWithWatch(st.Config, client.Options{Scheme: scheme})
	return err
}
