package health

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/aws/autoscaling"
	"github.com/offramp-dev/offramp/internal/kube/placeholder"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
	"github.com/offramp-dev/offramp/internal/status/doctor"
	"github.com/offramp-dev/offramp/internal/status/metrics"
	"github.com/offramp-dev/offramp/internal/status/store"
	"github.com/offramp-dev/offramp/internal/status/view"
)

// Reporter writes only when the report has changed.
type Reporter struct {
	*snapshot.Observer
	Hooks        *autoscaling.Hooks
	Metrics      *metrics.Metrics
	Placeholders placeholder.Keeper
	// WebhooksUnreachable and Coverage have the latest word of the watchdog and the auditor.
	WebhooksUnreachable func() bool
	Coverage            func() (workloads []view.Covered, known bool)

	groups     []autoscaling.Group
	groupsErr  error
	surveyedAt time.Time
	last       examination
}

// Start runs on the leader until ctx ends.
func (r *Reporter) Start(ctx context.Context) error {
	r.Metrics.Leading()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := errors.Join(r.report(ctx), r.endPause(ctx)); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot store the report")
		}
	}, r.Settings.AutoScaling.PollInterval)
	return nil
}

func (r *Reporter) report(ctx context.Context) error {
	gaps := view.Gaps{WebhooksUnreachable: r.WebhooksUnreachable()}
	if !r.survey(ctx, &gaps) {
		return nil
	}
	var nodes corev1.NodeList
	if err := r.Cached.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	for i := range nodes.Items {
		if metav1.HasAnnotation(nodes.Items[i].ObjectMeta, v1alpha1.NoticesAnnotation) {
			gaps.WatchedNodes++
		}
	}
	var own corev1.Namespace
	var departures v1alpha1.DepartureList
	if err := errors.Join(r.Cached.List(ctx, &departures, client.UnsafeDisableDeepCopy),
		client.IgnoreNotFound(r.Cached.Get(ctx, client.ObjectKey{Name: r.Settings.Namespace}, &own))); err != nil {
		return err
	}
	gaps.PodSecurity, gaps.Witness = own.Labels[doctor.PodSecurityLabel], view.LatestWitness(departures.Items)
	findings, err := r.findings(ctx, gaps)
	stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: r.Settings.Namespace, Name: v1alpha1.ReportName}}
	if err := r.Cached.Get(ctx, client.ObjectKeyFromObject(stored), stored); client.IgnoreNotFound(err) != nil {
		return err
	}
	report := view.Report{Findings: findings, Settings: r.Settings, WebhooksUnreachable: gaps.WebhooksUnreachable}
	report.DeregistrationDenied = slices.ContainsFunc(r.Metrics.Denied(), func(action string) bool {
		return strings.HasPrefix(action, "elasticloadbalancing:Deregister")
	})
	report.Workloads, report.OmittedWorkloads = r.workloads(stored)
	gaps.Workloads = report.Workloads
	report.Removers = view.Removers(r.Settings, gaps)
	return errors.Join(err, r.store(ctx, stored, report))
}

// maxWorkloads keeps the report inside a ConfigMap's size.
const maxWorkloads = 2500

// workloads goes by the last leader's, until this one has looked.
func (r *Reporter) workloads(stored *corev1.ConfigMap) (listed []view.Covered, omitted int) {
	all, known := r.Coverage()
	if earlier := (view.Report{}); !known && json.Unmarshal([]byte(stored.Data[store.ReportKey]), &earlier) == nil {
		return earlier.Workloads, earlier.OmittedWorkloads
	}
	listed = all[:min(len(all), maxWorkloads)]
	return listed, len(all) - len(listed)
}

// survey looks again sooner while something is amiss, since someone may be putting it right.
func (r *Reporter) survey(ctx context.Context, gaps *view.Gaps) (known bool) {
	if !r.Settings.AutoScaling.Enabled {
		return true
	}
	interval := r.Settings.AWS.DiscoveryInterval
	if len(hookless(r.groups)) > 0 || r.groupsErr != nil || len(r.groups) != len(r.Hooks.Groups()) {
		interval = r.Settings.AWS.IdleInterval
	}
	if r.Clock.Since(r.surveyedAt) >= interval {
		groups, err := r.Hooks.Survey(ctx)
		if r.groupsErr = err; err == nil {
			r.groups = groups
		}
		r.surveyedAt = r.Clock.Now()
	}
	gaps.Groups, gaps.Hookless, gaps.GroupsErr = len(r.groups), hookless(r.groups), r.groupsErr
	return ctx.Err() == nil
}

func hookless(groups []autoscaling.Group) (names []string) {
	for _, group := range groups {
		if group.GlobalTimeout == 0 {
			names = append(names, group.Name)
		}
	}
	return names
}

func (r *Reporter) store(ctx context.Context, stored *corev1.ConfigMap, report view.Report) error {
	text, err := json.Marshal(report)
	if err != nil || stored.Data[store.ReportKey] == string(text) {
		return err
	}
	if stored.Data = map[string]string{store.ReportKey: string(text)}; stored.UID == "" {
		return client.IgnoreAlreadyExists(r.Cached.Create(ctx, stored))
	}
	return r.Cached.Update(ctx, stored)
}

// endPause deletes one that is over, or kubectl create could not make the next.
func (r *Reporter) endPause(ctx context.Context) error {
	pause := store.Pause(r.Settings.Namespace, 0)
	if err := r.Cached.Get(ctx, client.ObjectKeyFromObject(pause), pause); err != nil ||
		r.Clock.Now().Before(store.PauseEnd(pause)) {
		return client.IgnoreNotFound(err)
	}
	return client.IgnoreNotFound(
		r.Cached.Delete(ctx, pause, client.Preconditions{UID: &pause.UID, ResourceVersion: &pause.ResourceVersion}))
}
