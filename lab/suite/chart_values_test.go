package suite_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/internal/settings"
)

func TestTheChartAndOfframpRefuseTheSameSettings(t *testing.T) {
	t.Parallel()
	cases := []string{
		"settle: {nlb: 20m}", "settle: {alb: 4m}", "settle: {clb: 3m59.5s}", "holds: {rollout: 120s}", "holds: {rollout: 2m1ms}",
		"serviceLimits: {minSettle: 4m}", "aws: {pollInterval: 16s}", "aws: {pollInterval: 0.25m}",
		"aws: {callsPerSecond: 0}", "aws: {callsPerSecond: 0.5}", "aws: {callsPerSecond: 1001}", "aws: {burst: 0}",
		"pacing: {nodesAtOnce: 0}", "notices: {rebalanceAtOnce: 0}", "history: {maxCount: 0}",
		"taints: [a=b]", "taints: [example.com/Going_away]", "balancers: ['*']", "balancers: [lab-ingress]", "enforce: {services: [-a/b]}",
		"queue: {url: offramp}", "queue: {url: 'https://sqs.eu-west-1.amazonaws.com/111122223333/offramp.fifo'}",
		"stopHook: {url: 'https://offramp'}", "stopHook: {url: 'http://offramp?a'}", "stopHook: {url: 'http://[fd00::1]:8081'}",
		"profileListen: localhost", "profileListen: 'localhost:6060'", "autoScaling: {hookName: a b}",
		"placeholder: {image: ''}", "placeholder: {cpu: much}", "placeholder: {cpu: -1}", "placeholder: {cpu: 0.5, memory: 1.5Gi}",
		"placeholder: {labels: {a b: c}}", "placeholder: {labels: {a: b c}}",
		"longJobs: {protectInstances: true}", "longJobs: {protectInstances: true, namespaces: [jobs]}",
		"serving: {launchHook: launch}", "serving: {enabled: true, launchHook: offramp}", "serving: {enabled: true, launchHook: launch}",
	}
	for _, r := range new(settings.Default()).Ranges() {
		for _, value := range []time.Duration{r.Least - time.Millisecond, r.Most + time.Millisecond} {
			if group, name, nested := strings.Cut(r.Name, "."); nested {
				cases = append(cases, fmt.Sprintf("%s: {%s: %s}", group, name, value))
			} else {
				cases = append(cases, fmt.Sprintf("%s: %s", r.Name, value))
			}
		}
	}
	for _, given := range cases {
		path := filepath.Join(t.TempDir(), "settings.yaml")
		must(t, os.WriteFile(path, []byte("apiVersion: offramp.dev/v1alpha1\nkind: Settings\nclusterName: prod\nnamespace: system\n"+given), 0o600))
		s, refusal := settings.Load(path)
		if refusal == nil {
			if s.StopHook.URL == "" {
				s.StopHook.URL = "http://offramp"
			}
			refusal = s.Validate()
		}
		if output, err := template(t, "settings: {"+given+"}"); (err == nil) != (refusal == nil) {
			t.Errorf("of %s, offramp says %v, and helm %v: %.300s", given, refusal, err, output)
		}
	}
}

func TestThePlatformsValuesReachEveryObjectAndNoSelector(t *testing.T) {
	t.Parallel()
	manifest, err := template(t, `
commonLabels: {team: sre, app.kubernetes.io/name: other}
podSecurityContext: {runAsUser: 1000}
securityContext: {readOnlyRootFilesystem: false}
agent: {podSecurityContext: {seLinuxOptions: {type: spc_t}}}
extraVolumes: [{name: roots, configMap: {name: roots}}]
extraVolumeMounts: [{name: roots, mountPath: /etc/roots}]
revisionHistoryLimit: 0
logLevel: debug
networkPolicy: {enabled: true}`)
	if err != nil {
		t.Fatal(manifest)
	}
	var checked []string
	check := func(name string, pod corev1.PodTemplateSpec) {
		checked = append(checked, name)
		own, container := pod.Spec.SecurityContext, pod.Spec.Containers[0]
		if pod.Labels["team"] != "sre" || *own.RunAsUser != 1000 || !*own.RunAsNonRoot || *container.SecurityContext.ReadOnlyRootFilesystem ||
			*container.SecurityContext.AllowPrivilegeEscalation || len(pod.Spec.Volumes) != 2 || len(container.VolumeMounts) != 2 {
			t.Errorf("the pod of %s is %+v", name, pod)
		}
	}
	for _, object := range objects(t, manifest) {
		if meta, known := object.(metav1.Object); known && (meta.GetLabels()["team"] != "sre" || meta.GetLabels()["app.kubernetes.io/name"] != "offramp") {
			t.Errorf("%T %s has the labels %v", object, meta.GetName(), meta.GetLabels())
		}
		switch o := object.(type) {
		case *appsv1.Deployment:
			check(o.Name, o.Spec.Template)
			if o.Spec.Selector.MatchLabels["team"] != "" || *o.Spec.RevisionHistoryLimit != 0 || !slices.Contains(o.Spec.Template.Spec.Containers[0].Args, "--log-level=debug") {
				t.Errorf("the Deployment is %+v", o.Spec)
			}
		case *batchv1.Job:
			check(o.Name, o.Spec.Template)
		case *appsv1.DaemonSet:
			own := o.Spec.Template.Spec.SecurityContext
			if o.Spec.Selector.MatchLabels["team"] != "" || o.Spec.Template.Labels["team"] != "sre" || o.Name == "offramp-agent" && (own.SELinuxOptions == nil || *own.RunAsUser != 0) {
				t.Errorf("DaemonSet %s is %+v", o.Name, o.Spec)
			}
		}
	}
	if len(checked) != 2 {
		t.Errorf("only the pods of %v were checked", checked)
	}
}
