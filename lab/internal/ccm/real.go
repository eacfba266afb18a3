package ccm

import (
	"context"
	"fmt"
	"sync"
	"syscall"

	"k8s.io/apimachinery/pkg/labels"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

// With all four of these it needs no instance metadata.
const cloudConfig = `[Global]
Region = %s
VPC = %s
SubnetID = %s
KubernetesClusterID = %s
`

// Real is the AWS cloud controller manager itself, with only its service controller running.
type Real struct {
	config   Config
	start    func() (*sandbox.Process, error)
	services corelisters.ServiceLister

	mu      sync.Mutex
	process *sandbox.Process
	// seen keeps one *Balancer for each, since callers tell them apart by address.
	seen map[*cloud.Balancer]*Balancer
}

// StartReal runs the program at path against the stand-in, until ctx or the sandbox ends.
func StartReal(ctx context.Context, config Config, box *sandbox.Sandbox, path, kubeconfig string) (*Real, error) {
	file, err := box.Write("cloud-config", fmt.Appendf(nil, cloudConfig, cloud.Region, cloud.VPC, cloud.Subnet, config.ClusterName))
	if err != nil {
		return nil, err
	}
	r := &Real{config: config, services: config.Informers.Core().V1().Services().Lister(), seen: map[*cloud.Balancer]*Balancer{}}
	r.start = func() (*sandbox.Process, error) {
		cmd := box.Command(ctx, path, "--cloud-provider=aws", "--cloud-config="+file, "--kubeconfig="+kubeconfig, "--cluster-name="+config.ClusterName,
			"--controllers=service-lb-controller", "--configure-cloud-routes=false", "--leader-elect=false", "--secure-port=0", "--v=2")
		cmd.Env = config.Cloud.OwnerEnv()
		return box.Start("cloud-controller", cmd)
	}
	if r.process, err = r.start(); err != nil {
		return nil, err
	}
	return r, nil
}

// Restart kills the process, and starts another.
func (r *Real) Restart() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.process.Kill()
	process, err := r.start()
	if err == nil {
		r.process = process
	}
	return err
}

// Balancers returns those that it has finished setting up, in no order.
func (r *Real) Balancers() []*Balancer {
	r.mu.Lock()
	defer r.mu.Unlock()
	var balancers []*Balancer
	services, _ := r.services.List(labels.Everything())
	for _, service := range services {
		for _, ingress := range service.Status.LoadBalancer.Ingress {
			b := r.config.Cloud.BalancerAt(ingress.Hostname)
			if b == nil {
				continue
			}
			if r.seen[b] == nil {
				r.seen[b] = &Balancer{Balancer: b, Service: service.Namespace + "/" + service.Name}
			}
			balancers = append(balancers, r.seen[b])
		}
	}
	return balancers
}

// Pause freezes or thaws the process.
func (r *Real) Pause(paused bool) {
	signal := syscall.SIGCONT
	if paused {
		signal = syscall.SIGSTOP
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// Once it has ended, its id may be another's.
	if r.process.Err() == nil {
		_ = syscall.Kill(r.process.PID(), signal)
	}
}

// Err is nil while the process runs.
func (r *Real) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.process.Err()
}
