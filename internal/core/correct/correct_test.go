package correct_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/correct"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/settings"
)

const prefix = "service.beta.kubernetes.io/aws-load-balancer-"

var (
	now         = time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	annotation  = v1alpha1.Change{Key: v1alpha1.DrainingAnnotation, To: "true"}
	termination = v1alpha1.Change{Key: v1alpha1.TerminationAttribute, From: "true", To: "false"}
	interval    = v1alpha1.Change{Key: v1alpha1.IntervalAttribute, From: "0", To: "300"}
)

type (
	changes = []v1alpha1.Change
	world   struct {
		correct.Balancer
		settings settings.Settings
	}
	edit = func(*world)
)

func classic(w *world) {
	w.Kind, w.CloudControllers, w.CrossZoneOff, w.Classic.IdleSeconds = v1alpha1.KindCLB, true, true, 60
}

func network(w *world) {
	w.Kind, w.Service.TrafficPolicy = v1alpha1.KindNLB, v1alpha1.PolicyLocal
	w.Group = model.GroupAttributes{TCP: true, Unhealthy: model.Unhealthy{Terminates: true}}
}

func annotated(name, value string) edit {
	return func(w *world) { w.Annotations[prefix+name] = value }
}

func keeps(seconds int32) edit {
	return func(w *world) { w.Group.Unhealthy = model.Unhealthy{IntervalSeconds: seconds} }
}

func written(times int, ago time.Duration) edit {
	return func(w *world) { w.Record = &correct.Record{Writes: times, WrittenAt: now.Add(-ago)} }
}

func observing(enforce settings.Enforce) edit {
	return func(w *world) { w.settings.Mode, w.settings.Enforce = settings.ModeObserve, enforce }
}

func TestWhatIsCorrected(t *testing.T) {
	type outcome struct {
		State       v1alpha1.CorrectionState
		Write       changes
		Undo, Reads bool
	}
	const pending, declared, skipped = v1alpha1.CorrectionPending, v1alpha1.CorrectionDeclared, v1alpha1.CorrectionSkipped
	annotates, modifies := outcome{State: pending, Write: changes{annotation}}, outcome{State: pending, Write: changes{termination, interval}}
	draining := func(w *world) { w.DrainingSeconds = 300 }
	for name, test := range map[string]struct {
		edits []edit
		want  outcome
		says  string
	}{
		"draining is off":              {[]edit{classic}, annotates, ""},
		"draining is on":               {[]edit{classic, draining}, outcome{}, ""},
		"draining is declared off":     {[]edit{classic, annotated("connection-draining-enabled", "false")}, outcome{State: declared}, "has the annotation"},
		"an empty value is declared":   {[]edit{classic, annotated("connection-draining-enabled", "")}, outcome{State: declared}, ""},
		"our annotation is overridden": {[]edit{classic, written(1, time.Hour), annotated("connection-draining-enabled", "false")}, outcome{State: declared, Undo: true}, ""},
		"another owner's":              {[]edit{classic, func(w *world) { w.CloudControllers = false }}, outcome{State: skipped}, "its owner"},
		"cross-zone by hand":           {[]edit{classic, func(w *world) { w.CrossZoneOff = false }}, outcome{State: skipped}, "cross-zone"},
		"an idle timeout by hand":      {[]edit{classic, func(w *world) { w.Classic.IdleSeconds = 900 }}, outcome{State: skipped}, "idle timeout"},
		"an access log by hand":        {[]edit{classic, func(w *world) { w.Classic.AccessLog.Bucket = "logs" }}, outcome{State: skipped}, "access log"},
		"all three by annotation": {[]edit{
			classic, annotated("cross-zone-load-balancing-enabled", "true"), annotated("connection-idle-timeout", "900"),
			annotated("access-log-enabled", "true"), annotated("access-log-s3-bucket-name", "logs"),
			func(w *world) {
				w.CrossZoneOff, w.Classic = false, model.ClassicAttributes{IdleSeconds: 900, AccessLog: model.AccessLog{Bucket: "logs", Minutes: 60}}
			},
		}, annotates, ""},
		"a node is leaving":           {[]edit{classic, func(w *world) { w.Busy = true }}, outcome{State: pending}, "departure"},
		"the read is old":             {[]edit{classic, func(w *world) { w.ReadAt = now.Add(-time.Minute) }}, outcome{State: pending, Reads: true}, ""},
		"AWS does not show it yet":    {[]edit{classic, written(1, time.Hour), annotated("connection-draining-enabled", "true")}, outcome{State: pending, Reads: true}, "not show"},
		"the cache does not show it":  {[]edit{classic, written(3, time.Second)}, outcome{State: pending, Reads: true}, ""},
		"AWS shows it":                {[]edit{classic, written(1, time.Second), annotated("connection-draining-enabled", "true"), draining}, outcome{State: v1alpha1.CorrectionMade}, ""},
		"it was reverted":             {[]edit{classic, written(2, time.Hour)}, annotates, ""},
		"it was reverted three times": {[]edit{network, written(3, time.Hour)}, outcome{State: v1alpha1.CorrectionGivenUp}, "given up"},
		"IAM refuses": {[]edit{network, func(w *world) {
			w.Failure = correct.Failure{Err: errors.New("no such right"), Refused: true, RetryAt: now.Add(time.Minute)}
		}}, outcome{State: v1alpha1.CorrectionRefused}, "no such right"},

		"an NLB resets":                 {[]edit{network}, modifies, ""},
		"it has no interval":            {[]edit{network, keeps(0)}, outcome{State: pending, Write: changes{interval}}, ""},
		"it has an interval of its own": {[]edit{network, keeps(30)}, outcome{}, ""},
		"the Service names a key":       {[]edit{network, annotated("target-group-attributes", "a=b, "+interval.Key+"=0")}, outcome{State: declared}, interval.Key},
		"the Service takes ours over":   {[]edit{network, keeps(300), written(1, time.Hour), annotated("target-group-attributes", termination.Key+"=false")}, outcome{Undo: true}, ""},
		"under Cluster":                 {[]edit{network, func(w *world) { w.Service.TrafficPolicy = v1alpha1.PolicyCluster }}, outcome{}, ""},
		"ip targets":                    {[]edit{network, func(w *world) { w.TargetType = v1alpha1.TargetTypeIP }}, outcome{}, ""},
		"UDP":                           {[]edit{network, func(w *world) { w.Group.TCP = false }}, outcome{}, ""},

		"the setting is off":            {[]edit{network, keeps(300), written(1, time.Hour), func(w *world) { w.settings.CorrectBalancers = false }}, outcome{Undo: true}, ""},
		"only its Service is enforced":  {[]edit{network, observing(settings.Enforce{Services: []string{"web/edge"}})}, modifies, ""},
		"only another Service is":       {[]edit{classic, observing(settings.Enforce{Services: []string{"web/other"}})}, outcome{}, ""},
		"an NLB, where only nodes are":  {[]edit{network, observing(settings.Enforce{Nodes: true})}, outcome{}, ""},
		"Classic, where only nodes are": {[]edit{classic, observing(settings.Enforce{Nodes: true})}, annotates, ""},
	} {
		w := world{settings: settings.Default()}
		w.TargetType, w.ReadAt, w.Annotations = v1alpha1.TargetTypeInstance, now, map[string]string{}
		w.Service = v1alpha1.ServiceRef{Namespace: "web", Name: "edge"}
		for _, edit := range test.edits {
			edit(&w)
		}
		step := correct.Next(&w.settings, w.Balancer, now)
		got := outcome{Write: step.Write, Undo: step.Undo, Reads: !step.ReadAt.IsZero()}
		if step.Correction != nil {
			got.State = step.Correction.State
		}
		if diff := cmp.Diff(test.want, got); diff != "" || !strings.Contains(step.Correction.Excuse(), test.says) {
			t.Errorf("%s: it says %q (-want +got)\n%s", name, step.Correction.Excuse(), diff)
		}
	}
}

func TestAnUndoTakesBackOnlyWhatIsStillOurs(t *testing.T) {
	back := func(c v1alpha1.Change) v1alpha1.Change { return v1alpha1.Change{Key: c.Key, From: c.To, To: c.From} }
	both := changes{termination, interval}
	for name, test := range map[string]struct {
		made     changes
		now      model.Unhealthy
		declared string
		want     changes
	}{
		"the interval goes first":      {both, model.Unhealthy{IntervalSeconds: 300}, "", changes{back(interval), back(termination)}},
		"an undo was cut short":        {both, model.Unhealthy{}, "", changes{back(termination)}},
		"termination was off already":  {changes{interval}, model.Unhealthy{IntervalSeconds: 300}, "", changes{back(interval)}},
		"the write was never made":     {both, model.Unhealthy{Terminates: true}, "", nil},
		"someone chose their interval": {both, model.Unhealthy{IntervalSeconds: 60}, "", nil},
		"the interval is declared":     {both, model.Unhealthy{IntervalSeconds: 300}, interval.Key + "=300", nil},
		"termination is declared":      {both, model.Unhealthy{IntervalSeconds: 300}, termination.Key + "=true", changes{back(interval)}},
	} {
		got := correct.UndoGroup(correct.Record{Changes: test.made}, test.now, map[string]string{prefix + "target-group-attributes": test.declared})
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s (-want +got)\n%s", name, diff)
		}
	}
}
