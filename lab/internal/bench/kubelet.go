package bench

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

// startUp is how long a pod takes to become Ready.
const startUp = 2 * time.Second

// kubelet stands in for those of all the bare nodes. It makes a pod Ready, and removes it after its sleep.
type kubelet struct {
	kube      kubernetes.Interface
	addresses atomic.Uint32
	// started and stopped have the pods for which that is under way.
	started, stopped sync.Map
}

func (f *fleet) runKubelet(ctx context.Context) error {
	config := rest.CopyConfig(f.Config)
	config.ContentType = runtime.ContentTypeProtobuf
	kube, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	// Every pod passes its health check. No request is sent, so it does not matter whose address it has.
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	f.OnClose(stop)
	go func() {
		_ = (&http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), ReadHeaderTimeout: time.Minute}).Serve(listener)
	}()
	assignErr := f.Cloud.Assign(f.ids[0], []netip.Prefix{netip.MustParsePrefix("10.0.128.0/17")}, func(ctx context.Context, _ netip.AddrPort) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", listener.Addr().String())
	})

	k, factory := &kubelet{kube: kube}, informers.NewSharedInformerFactory(kube, 0)
	see := func(object any) { k.see(ctx, object.(*corev1.Pod)) }
	_, err = factory.Core().V1().Pods().Informer().AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: see, UpdateFunc: func(_, after any) { see(after) }})
	factory.Start(ctx.Done())
	return errors.Join(assignErr, err)
}

func (k *kubelet) see(ctx context.Context, pod *corev1.Pod) {
	if !strings.HasPrefix(pod.Spec.NodeName, "ip-") {
		return
	}
	work, under := k.start, &k.started
	if pod.DeletionTimestamp != nil {
		work, under = k.stop, &k.stopped
	}
	if _, begun := under.LoadOrStore(pod.UID, true); !begun {
		go work(ctx, pod)
	}
}

func (k *kubelet) start(ctx context.Context, pod *corev1.Pod) {
	n, now := k.addresses.Add(1), time.Now().Add(startUp).UTC().Format(time.RFC3339)
	status := fmt.Appendf(nil, `{"status": {"phase": "Running", "startTime": %[2]q, "podIP": %[1]q, "podIPs": [{"ip": %[1]q}], "conditions": [
		{"type": "Ready", "status": "True", "lastTransitionTime": %[2]q}, {"type": "ContainersReady", "status": "True", "lastTransitionTime": %[2]q}]}}`,
		fmt.Sprintf("10.0.%d.%d", 128+n/250, 1+n%250), now)
	if sandbox.Sleep(ctx, startUp) == nil {
		_, _ = k.kube.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, status, metav1.PatchOptions{}, "status")
	}
}

func (k *kubelet) stop(ctx context.Context, pod *corev1.Pod) {
	wait := time.Second
	if hooks := pod.Spec.Containers[0].Lifecycle; hooks != nil && hooks.PreStop.Sleep != nil {
		wait += time.Duration(hooks.PreStop.Sleep.Seconds) * time.Second
	}
	if sandbox.Sleep(ctx, wait) == nil {
		_ = k.kube.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
	}
}
