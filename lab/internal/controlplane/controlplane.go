// Package controlplane runs a real Kubernetes control plane.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

// StartLimit is how long any part of a lab may take to start. It is generous
// because many labs may start at once on a small machine.
const StartLimit = 3 * time.Minute

var controllers = []string{
	"deployment", "replicaset", "daemonset", "statefulset", "job", "ttl-after-finished", "disruption",
	"endpointslice", "garbagecollector", "podgc", "namespace", "serviceaccount", "nodelifecycle", "root-ca-cert-publisher",
	"horizontalpodautoscaling",
}

// ControlPlane is etcd, the API server, the controller manager and the scheduler.
type ControlPlane struct {
	// Config and Kubeconfig are an administrator's.
	Config     *rest.Config
	Kubeconfig string
	caBundle   []byte

	box      *sandbox.Sandbox
	programs binaries.ControlPlane
	address  string
	tokens   map[string]string
	etcd     string

	mu        sync.Mutex
	processes []*sandbox.Process
	server    *sandbox.Process
}

// Start starts etcd and the API server, which run until ctx or the sandbox ends.
// host is loopback, or else an address that real nodes and their pods can reach.
func Start(ctx context.Context, box *sandbox.Sandbox, programs binaries.ControlPlane, host string) (*ControlPlane, error) {
	addresses, err := box.Addresses(ctx, 3)
	if err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(addresses[0])
	c := &ControlPlane{box: box, programs: programs, address: net.JoinHostPort(host, port)}
	if err := c.writeCredentials(host); err != nil {
		return nil, fmt.Errorf("write the control plane's credentials: %w", err)
	}
	if c.Kubeconfig, err = c.writeKubeconfig("admin", clientcmdapi.AuthInfo{}); err != nil {
		return nil, err
	}
	c.Config = &rest.Config{
		Host: "https://" + c.address, BearerToken: c.tokens[admin], QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAData: c.caBundle},
		WarningHandler:  rest.NoWarnings{},
	}
	if err := c.startEtcd(ctx, addresses[1], addresses[2]); err != nil {
		return nil, err
	}
	c.etcd = addresses[1]
	return c, c.startAPIServer(ctx, c.etcd)
}

func (c *ControlPlane) startEtcd(ctx context.Context, clients, peers string) error {
	etcd, err := c.start(ctx, "etcd", c.programs.Etcd,
		"--data-dir="+c.box.Path("etcd"), "--unsafe-no-fsync", "--logger=zap", "--log-level=warn",
		"--listen-client-urls=http://"+clients, "--advertise-client-urls=http://"+clients,
		"--listen-peer-urls=http://"+peers, "--initial-advertise-peer-urls=http://"+peers, "--initial-cluster=default=http://"+peers)
	if err != nil {
		return err
	}
	return etcd.Await(ctx, StartLimit, func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", clients)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

func (c *ControlPlane) startAPIServer(ctx context.Context, etcd string) error {
	host, port, _ := net.SplitHostPort(c.address)
	// Like EKS's, it has no kube-proxy, and reaches a webhook at its pod's own address.
	args := []string{"--enable-aggregator-routing", "--enable-admission-plugins=NodeRestriction", "--kubelet-preferred-address-types=InternalIP"}
	serviceRanges := "10.96.0.0/16"
	if net.ParseIP(host).IsLoopback() {
		// Simulated nodes are Ready from the moment they register.
		args = []string{"--endpoint-reconciler-type=none", "--disable-admission-plugins=TaintNodesByCondition"}
		serviceRanges += ",fd00:10:96::/112"
	}
	policy, err := c.box.Write("audit.yaml", []byte(auditPolicy))
	if err != nil {
		return err
	}
	server, err := c.start(ctx, "kube-apiserver", c.programs.APIServer, append(args,
		"--audit-policy-file="+policy, "--audit-log-path="+c.box.LogPath("audit"),
		"--etcd-servers=http://"+etcd, "--bind-address="+host, "--secure-port="+port,
		"--advertise-address="+host, "--service-cluster-ip-range="+serviceRanges,
		"--tls-cert-file="+c.box.Path(certFile), "--tls-private-key-file="+c.box.Path(keyFile),
		"--token-auth-file="+c.box.Path(tokensFile), "--authorization-mode=Node,RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file="+c.box.Path(signingKeyFile), "--service-account-signing-key-file="+c.box.Path(signingKeyFile),
		"--allow-privileged", "--profiling=false")...)
	if err != nil {
		return err
	}
	c.mu.Lock()
	c.server = server
	c.mu.Unlock()
	clientset, err := kubernetes.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	return server.Await(ctx, StartLimit, func(ctx context.Context) error {
		return clientset.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
}

// StartControllers starts the controller manager and the scheduler. Install
// CRDs first: the garbage collector looks for new kinds only every 30 s.
func (c *ControlPlane) StartControllers(ctx context.Context) error {
	return errors.Join(
		c.startClient(ctx, controllerManager, c.programs.ControllerManager,
			"--root-ca-file="+c.box.Path(certFile), "--use-service-account-credentials",
			"--controllers="+strings.Join(controllers, ","), "--kube-api-qps=100", "--kube-api-burst=200",
			"--horizontal-pod-autoscaler-sync-period=2s",
			// Simulated kubelets send no heartbeats.
			"--node-monitor-grace-period=1000h"),
		c.startClient(ctx, scheduler, c.programs.Scheduler),
	)
}

func (c *ControlPlane) startClient(ctx context.Context, user, program string, args ...string) error {
	name := strings.TrimPrefix(user, "system:")
	kubeconfig, err := c.writeKubeconfig(name, clientcmdapi.AuthInfo{Token: c.tokens[user]})
	if err != nil {
		return err
	}
	_, err = c.start(ctx, name, program, append(args, "--kubeconfig="+kubeconfig, "--leader-elect=false", "--secure-port=0")...)
	return err
}

func (c *ControlPlane) start(ctx context.Context, name, program string, args ...string) (*sandbox.Process, error) {
	cmd := c.box.Command(ctx, program, args...)
	// Nothing is inherited, since etcd takes settings from its environment. Less
	// garbage collection takes a good part off the API server's start.
	cmd.Env = []string{"GOGC=300", "ETCD_UNSUPPORTED_ARCH=arm64"}
	process, err := c.box.Start(name, cmd)
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.processes = append(c.processes, process)
	}
	return process, err
}

// Err says which programs have ended, if any.
func (c *ControlPlane) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var errs []error
	for _, process := range c.processes {
		errs = append(errs, process.Err())
	}
	return errors.Join(errs...)
}
