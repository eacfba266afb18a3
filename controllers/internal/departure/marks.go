package departure

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/plan"
	"github.com/offramp-dev/offramp/internal/kube/marks"
	"github.com/offramp-dev/offramp/internal/kube/placeholder"
)

func (r *Reconciler) markNode(ctx context.Context, s scene, wanted plan.Marks) error {
	if s.node == nil {
		return nil
	}
	node := s.node.DeepCopy()
	if err := applyNodeMarks(node, s.departure.UID, wanted); err != nil {
		return err
	}
	return marks.Store(ctx, r.Cached, s.node, node)
}

func applyNodeMarks(node *corev1.Node, departure types.UID, wanted plan.Marks) error {
	if wanted.Exclusion != plan.Keep {
		marks.Exclude(node, wanted.Exclusion == plan.Set)
	}
	if wanted.Taint != plan.Keep {
		marks.Taint(node, wanted.Taint == plan.Set)
	}
	return marks.NoteOwed(node, departure, wanted.Owed)
}

func (r *Reconciler) markPod(ctx context.Context, s scene, wanted plan.Marks) error {
	pod := s.pod
	if pod == nil {
		return nil
	}
	marked := pod.DeepCopy()
	applyPodMarks(marked, wanted)
	var err error
	if wanted.Replace == plan.Set {
		err = r.replace(ctx, marked)
	}
	if wanted.Isolate == plan.Set {
		err = errors.Join(err, r.isolate(ctx, s.departure, marked))
	}
	return errors.Join(err, marks.Store(ctx, r.Cached, pod, marked))
}

func applyPodMarks(pod *corev1.Pod, wanted plan.Marks) {
	if wanted.Latch != plan.Keep {
		marks.Latch(pod, wanted.Latch == plan.Set)
	}
	if wanted.Replace == plan.Clear {
		marks.GiveBack(pod)
	}
	if wanted.Isolate == plan.Clear {
		marks.Rejoin(pod)
	}
	if !wanted.Nudge.IsZero() {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.GateOpenAnnotation, wanted.Nudge.UTC().Format(time.RFC3339))
	}
}

// keepPlaceholder reports a policy's refusal and goes on: the node should still leave its balancers.
func (r *Reconciler) keepPlaceholder(ctx context.Context, s scene, wish plan.Wish) error {
	switch wish {
	case plan.Set:
		err := r.Placeholders.Hold(ctx, s.departure, s.node)
		if placeholder.Refused(err) {
			r.Events.PlaceholderRefused(s.departure, err)
			return nil
		}
		return err
	case plan.Clear:
		return r.Placeholders.LetGo(ctx, s.departure)
	default:
		return nil
	}
}
