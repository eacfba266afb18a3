package cleanup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/kube/marks"
)

func (c *Cleanup) delete(ctx context.Context, what string, object client.Object) error {
	if err := c.Kube.Delete(ctx, object); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete %s %s: %w", what, object.GetName(), err)
	}
	c.did("Deleted", "delete", "%s %s.", what, object.GetName())
	return nil
}

// deleteWebhooks goes by the webhooks' own names, since a configuration is named after its release.
func (c *Cleanup) deleteWebhooks(ctx context.Context) error {
	var (
		validating admissionv1.ValidatingWebhookConfigurationList
		mutating   admissionv1.MutatingWebhookConfigurationList
	)
	err := errors.Join(c.Kube.List(ctx, &validating), c.Kube.List(ctx, &mutating))
	ours := func(name string) bool { return strings.HasSuffix(name, "."+v1alpha1.GroupVersion.Group) }
	for _, v := range validating.Items {
		if len(v.Webhooks) > 0 && !slices.ContainsFunc(v.Webhooks,
			func(w admissionv1.ValidatingWebhook) bool { return !ours(w.Name) }) {
			err = errors.Join(err, c.delete(ctx, "the validating webhooks", &v))
		}
	}
	for _, m := range mutating.Items {
		if len(m.Webhooks) > 0 && !slices.ContainsFunc(m.Webhooks,
			func(w admissionv1.MutatingWebhook) bool { return !ours(w.Name) }) {
			err = errors.Join(err, c.delete(ctx, "the mutating webhooks", &m))
		}
	}
	return err
}

func (c *Cleanup) deletePlaceholders(ctx context.Context) error {
	var pods corev1.PodList
	err := c.Kube.List(ctx, &pods, client.InNamespace(c.Settings.Namespace),
		client.MatchingLabelsSelector{Selector: marks.Placeholders})
	for _, pod := range pods.Items {
		if owner := metav1.GetControllerOf(&pod); owner != nil && owner.APIVersion == v1alpha1.GroupVersion.String() ||
			owner == nil {
			err = errors.Join(err, c.delete(ctx, "the placeholder", &pod))
		}
	}
	return err
}

// eachPod looks at them all, since the settings and the Services may have changed since one was marked.
func (c *Cleanup) eachPod(ctx context.Context, visit func(*corev1.Pod) error) (faults error) {
	namespaces := c.Settings.IngressNamespaces
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		for next, first := "", true; first || next != ""; first = false {
			var page corev1.PodList
			err := c.Kube.List(ctx, &page, client.InNamespace(namespace), client.Limit(pageSize), client.Continue(next))
			for i := range page.Items {
				err = errors.Join(err, visit(&page.Items[i]))
			}
			faults, next = errors.Join(faults, err), page.Continue
		}
	}
	return faults
}

const pageSize = 500

func (c *Cleanup) unmarkPods(ctx context.Context) error {
	return c.eachPod(ctx, func(pod *corev1.Pod) error {
		bare := pod.DeepCopy()
		marks.Latch(bare, false)
		marks.GiveBack(bare)
		marks.Rejoin(bare)
		if _, replaced := pod.Annotations[v1alpha1.ReplacedAnnotation]; replaced {
			c.did("Gave", "give", "pod %s/%s back to its ReplicaSet.", pod.Namespace, pod.Name)
		} else if !equality.Semantic.DeepEqual(pod, bare) {
			c.did("Took", "take", "offramp's marks off pod %s/%s.", pod.Namespace, pod.Name)
		}
		return marks.Store(ctx, c.Kube, pod, bare)
	})
}

// departures returns none where the CRD is gone.
func (c *Cleanup) departures(ctx context.Context) ([]v1alpha1.Departure, error) {
	var list v1alpha1.DepartureList
	if err := c.Kube.List(ctx, &list); !definitionGone(err) && err != nil {
		return nil, fmt.Errorf("list departures: %w", err)
	}
	return list.Items, nil
}

func (c *Cleanup) balancers(ctx context.Context) ([]v1alpha1.Balancer, error) {
	var list v1alpha1.BalancerList
	if err := c.Kube.List(ctx, &list); !definitionGone(err) && err != nil {
		return nil, fmt.Errorf("list balancers: %w", err)
	}
	return list.Items, nil
}

func definitionGone(err error) bool { return meta.IsNoMatchError(err) || apierrors.IsNotFound(err) }

// deleteDepartures keeps the finished ones, as evidence. Balancers go too, since nothing keeps them true.
func (c *Cleanup) deleteDepartures(ctx context.Context) error {
	departures, err := c.departures(ctx)
	for _, d := range departures {
		if controllerutil.RemoveFinalizer(&d, v1alpha1.Finalizer) {
			err = errors.Join(err, client.IgnoreNotFound(c.Kube.Update(ctx, &d)))
		}
		if !d.Finished() && err == nil {
			err = c.delete(ctx, "the departure", &d)
		}
	}
	balancers, listErr := c.balancers(ctx)
	err = errors.Join(err, listErr)
	for _, b := range balancers {
		err = errors.Join(err, c.delete(ctx, "the Balancer resource", &b))
	}
	return errors.Join(err, c.deleteConfigMaps(ctx))
}

func (c *Cleanup) deleteConfigMaps(ctx context.Context) (err error) {
	for _, name := range []string{v1alpha1.ReportName, v1alpha1.PauseName} {
		var found corev1.ConfigMapList
		err = errors.Join(err, c.Kube.List(ctx, &found, client.InNamespace(c.Settings.Namespace),
			client.MatchingFields{"metadata.name": name}))
		for _, object := range found.Items {
			err = errors.Join(err, c.delete(ctx, "the ConfigMap", &object))
		}
	}
	return err
}
