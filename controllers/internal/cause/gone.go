package cause

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/aws/notice"
	"github.com/offramp-dev/offramp/internal/kube/request"
)

// watchForGoneInstances is for observe mode, where no hook tells of a scale-in beforehand.
func (s *Signals) watchForGoneInstances(mgr manager.Manager) error {
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		nodes, err := mgr.GetCache().GetInformer(ctx, &corev1.Node{})
		if err == nil {
			_, err = nodes.AddEventHandler(toolscache.ResourceEventHandlerFuncs{DeleteFunc: func(object any) {
				if node, ok := object.(*corev1.Node); ok {
					s.gone(ctx, node)
				}
			}})
		}
		if err != nil || !s.Settings.AutoScaling.Enabled {
			return err
		}
		wait.UntilWithContext(ctx, s.pollTerminated, s.Settings.AutoScaling.PollInterval)
		return nil
	}))
}

func (s *Signals) pollTerminated(ctx context.Context) {
	if _, err := s.Hooks.Poll(ctx); err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot list the Auto Scaling groups")
	}
	for _, id := range s.Hooks.Terminated() {
		if node, _ := s.NodeOfInstance(ctx, id); node != nil {
			s.gone(ctx, node)
		}
	}
}

func (s *Signals) gone(ctx context.Context, node *corev1.Node) {
	id := notice.InstanceID(node.Spec.ProviderID)
	if d, err := s.Departures.With(ctx, node.UID, v1alpha1.CauseInstanceGone); id == "" || d != nil || err != nil {
		return
	}
	cause := request.Removal(v1alpha1.CauseInstanceGone, s.Clock.Now(), 0)
	if _, err := s.Departures.Add(ctx, request.Node(node.Name, node.UID, id), cause); err != nil {
		log.FromContext(ctx).Error(err, "Cannot record that a node has gone")
	}
}
