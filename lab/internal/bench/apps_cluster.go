package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

const appsPerNamespace = 10

// apps is a fleet with Deployments, each behind an ALB with ip targets. The control plane and the imitated Load Balancer
// Controller act on them, a kubelet runs nothing, and no request is sent.
type apps struct{ *fleet }

func appKey(i int) client.ObjectKey {
	return client.ObjectKey{Namespace: fmt.Sprint("team-", i/appsPerNamespace), Name: fmt.Sprint("app-", i)}
}

func newApps(ctx context.Context, size appsSize) (*apps, error) {
	st, err := start(ctx, "{nodes: 1, bindings: early, cloud: {foreign: 3, deregistrationDelay: 300s}}", stage.Options{With: stage.WithOfframp})
	if err != nil {
		return nil, err
	}
	a := &apps{&fleet{Stage: st}}
	st.CloudController.Pause(true)
	for _, step := range []func() error{
		func() error { return a.growNodes(ctx, size.nodes) },
		func() error { return a.runKubelet(ctx) },
		func() error { return each(0, size.groups, func(i int) error { return a.expose(ctx, i) }) },
		// Pods that come after their balancers get the stop hook. Every other application's own preStop keeps it out.
		func() error { return a.await(ctx, size.groups, 0) },
		func() error {
			return each(0, size.groups, func(i int) error { return a.Kube.Create(ctx, deployment(i)) })
		},
		func() error { return a.await(ctx, size.groups, appReplicas) },
		// offramp reads a group that has changed once more, which is no part of being at rest.
		func() error { return sandbox.Sleep(ctx, 35*time.Second) },
	} {
		if err := step(); err != nil {
			defer a.Close()
			return nil, fmt.Errorf("%w (the logs are in %s)", err, a.KeepLogs())
		}
	}
	return a, nil
}

func (a *apps) expose(ctx context.Context, i int) error {
	key := appKey(i)
	b, balancerErr := a.Cloud.CreateBalancer(cloud.BalancerSpec{Name: key.Name, Application: true})
	// These are the Load Balancer Controller's defaults.
	group, err := a.Cloud.CreateTargetGroup(cloud.GroupSpec{Name: key.Name, Tags: cloud.Tags{"elbv2.k8s.aws/cluster": stage.ClusterName}, Port: 80, HTTP: true, TargetType: cloud.IPv4Targets,
		HealthCheck: cloud.HealthCheck{Path: "/", Interval: 15 * time.Second, Timeout: 5 * time.Second, HealthyThreshold: 2, UnhealthyThreshold: 2},
	})
	if err = errors.Join(balancerErr, err); err != nil {
		return err
	}
	binding := &unstructured.Unstructured{}
	return errors.Join(
		b.Forward(80, group),
		client.IgnoreAlreadyExists(a.Kube.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: key.Namespace, Labels: map[string]string{v1alpha1.ProtectLabel: "true"}}})),
		a.Kube.Create(ctx, &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name},
			Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": key.Name}, Ports: []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromInt32(8080)}}},
		}),
		binding.UnmarshalJSON(fmt.Appendf(nil, `{"apiVersion": "elbv2.k8s.aws/v1beta1", "kind": "TargetGroupBinding", "metadata": {"namespace": %q, "name": %[2]q},
			"spec": {"targetGroupARN": %[3]q, "targetType": "ip", "serviceRef": {"name": %[2]q, "port": 80}}}`, key.Namespace, key.Name, group.ARN())),
		a.Kube.Create(ctx, binding),
	)
}

// deployment has pods of a usual size.
func deployment(i int) *appsv1.Deployment {
	key := appKey(i)
	container := corev1.Container{
		Name: "app", Image: "111122223333.dkr.ecr.example.com/team/" + key.Name + ":v1.2.3", Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}},
		Resources:      corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")}},
		ReadinessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/", Port: intstr.FromString("http")}}},
	}
	for n := range 15 {
		container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", n), Value: "https://service.example.com/v1"})
	}
	if i%2 == 1 {
		container.Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: []string{"/app", "goodbye"}}}}
	}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(appReplicas)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": key.Name}},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": key.Name, "team": key.Namespace, "version": "v1.2.3", "tier": "web"}},
				Spec:       corev1.PodSpec{NodeSelector: map[string]string{"example.com/label-0": "value-0"}, Containers: []corev1.Container{container}},
			},
		},
	}
}

func (a *apps) restart(ctx context.Context, i int) error {
	return a.Kube.Patch(ctx, deployment(i), client.RawPatch(types.MergePatchType, []byte(`{"spec": {"template": {"metadata": {"annotations": {"restarted": "once"}}}}}`)))
}

// await returns once offramp has found every target group, and each application has so many pods that it has seen healthy.
func (a *apps) await(ctx context.Context, groups int, pods int32) error {
	for began := time.Now(); ; {
		var balancers v1alpha1.BalancerList
		var deployments appsv1.DeploymentList
		cached := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}
		if err := errors.Join(sandbox.Sleep(ctx, 5*time.Second), a.Kube.List(ctx, &balancers, cached), a.Kube.List(ctx, &deployments, cached)); err != nil {
			return err
		}
		starting := slices.ContainsFunc(deployments.Items, func(d appsv1.Deployment) bool { return d.Status.AvailableReplicas < pods })
		seen := len(slices.DeleteFunc(balancers.Items, func(b v1alpha1.Balancer) bool { return b.Status.Healthy < pods }))
		if seen == groups && !starting {
			return nil
		}
		if time.Since(began) > 15*time.Minute {
			return fmt.Errorf("after 15 minutes, offramp has seen %d groups with %d healthy targets", seen, pods)
		}
	}
}
