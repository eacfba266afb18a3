package cause

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/aws/notice"
	"github.com/offramp-dev/offramp/internal/kube/marks"
)

const (
	// receivePause follows a receive that failed, or that came back empty at once.
	receivePause = time.Second
	// batchTimeout bounds the storing of one batch, so that the next is not kept waiting.
	batchTimeout = 20 * time.Second
	// remembered is how many messages that were left in a shared queue are counted only once.
	remembered = 4096
)

// outcome is what became of a message. It is a metric's label.
type outcome string

const (
	stored    outcome = "stored"
	ignored   outcome = "ignored"
	foreign   outcome = "foreign"
	malformed outcome = "malformed"
	failed    outcome = "failed"
)

// listener reads the queue. It stores a notice on its Node, where signs finds it. A
// lifecycle hook's message only hastens a poll, so no message can have a hook completed.
type listener struct {
	*Signals
	left *lru.Cache
}

func newListener(s *Signals) *listener {
	return &listener{Signals: s, left: lru.New(remembered)}
}

// Start runs on the leader until ctx ends.
func (l *listener) Start(ctx context.Context) error {
	for ctx.Err() == nil {
		pause := time.After(receivePause)
		deliveries, err := l.Queue.Receive(ctx)
		if len(deliveries) > 0 {
			err = l.handle(ctx, deliveries)
		}
		if err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot follow the queue")
		}
		if len(deliveries) == 0 {
			select {
			case <-ctx.Done():
			case <-pause:
			}
		}
	}
	return nil
}

type received struct {
	notice.Delivery
	notice.Message
}

func (l *listener) handle(ctx context.Context, deliveries []notice.Delivery) error {
	storing, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	var hooks []received
	b := batch{listener: l}
	shared := l.Settings.Queue.Shared
	for _, d := range deliveries {
		m, err := notice.ParseMessage([]byte(d.Body))
		switch {
		case err != nil:
			if _, seen := l.left.Get(d.ID); !seen {
				log.FromContext(ctx).Info("Cannot read a message", "id", d.ID, "cause", err.Error(), "body",
					fmt.Sprintf("%.500s", d.Body))
			}
			b.settle(d, malformed, shared, nil)
		case m.Kind == notice.KindTest:
			b.settle(d, ignored, false, nil)
		case m.Hook != "":
			hooks = append(hooks, received{d, m})
		case len(m.Notices) > 0:
			result, others, err := l.storeNotices(storing, m)
			b.settle(d, result, shared && others, err)
		default:
			b.settle(d, ignored, shared, nil)
		}
	}
	// They come last, since a poll takes time that a spot notice does not have.
	var pollErr error
	if slices.ContainsFunc(hooks, l.ourHook) {
		pollErr = l.PollHooks(storing)
	}
	for _, r := range hooks {
		if l.ourHook(r) {
			b.settle(r.Delivery, stored, false, pollErr)
		} else {
			b.settle(r.Delivery, foreign, shared, nil)
		}
	}
	return errors.Join(append(b.faults, l.Queue.Delete(ctx, b.done))...)
}

// batch collects what has become of the messages of one delivery.
type batch struct {
	*listener
	done   []notice.Delivery
	faults []error
}

// settle counts a message once, and has it deleted unless it is kept for others or for another try.
func (b *batch) settle(d notice.Delivery, result outcome, keep bool, err error) {
	if err != nil {
		result, keep, b.faults = failed, true, append(b.faults, fmt.Errorf("message %s: %w", d.ID, err))
	}
	if !keep {
		b.done = append(b.done, d)
	}
	if _, seen := b.left.Get(d.ID); !seen {
		b.Metrics.Message(string(result), d.SentAt)
	}
	if keep && err == nil {
		b.left.Add(d.ID, nil)
	}
}

// ourHook may miss a group that is newer than the last poll. The next one finds its waits.
func (l *listener) ourHook(r received) bool {
	return (r.Hook == l.Settings.AutoScaling.HookName || r.Hook == l.Settings.Serving.LaunchHook) &&
		slices.Contains(l.Hooks.Groups(), r.Group)
}

// storeNotices also reports whether the message concerns instances that are not ours.
func (l *listener) storeNotices(ctx context.Context, m notice.Message) (result outcome, others bool, err error) {
	result = foreign
	for _, id := range m.InstanceIDs {
		node, findErr := l.NodeOfInstance(ctx, id)
		if err = errors.Join(err, findErr); node == nil {
			others = true
			continue
		}
		result, err = stored, errors.Join(err, l.storeNotice(ctx, node, id, m.Notices[id]))
	}
	return result, others, err
}

func (l *listener) storeNotice(ctx context.Context, cached *corev1.Node, instanceID string, n notice.Notice) error {
	if n.Kind == notice.KindStateChange {
		// Every launch and every orderly departure has one, which says nothing new.
		open, err := l.Departures.Open(ctx, cached.UID)
		out := slices.ContainsFunc(open, func(d v1alpha1.Departure) bool { return d.Status.Release != nil })
		if err != nil || out && !n.Over || n.Over && cached.Annotations[v1alpha1.QueuedNoticesAnnotation] == "" {
			return err
		}
	}
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node := &corev1.Node{}
		if err := l.Uncached.Get(ctx, client.ObjectKeyFromObject(cached), node); err != nil ||
			notice.InstanceID(node.Spec.ProviderID) != instanceID {
			return client.IgnoreNotFound(err)
		}
		notices, _ := notice.ParseNotices(node.Annotations[v1alpha1.QueuedNoticesAnnotation], instanceID)
		marked := node.DeepCopy()
		metav1.SetMetaDataAnnotation(&marked.ObjectMeta, v1alpha1.QueuedNoticesAnnotation, notices.With(n).String())
		return marks.Store(ctx, l.Cached, node, marked)
	})
}
