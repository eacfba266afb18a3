package webhook

import (
	"context"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/offramp-dev/offramp/controllers/internal/notify"
	"github.com/offramp-dev/offramp/internal/kube/placeholder"
	"github.com/offramp-dev/offramp/internal/kube/podcache"
	"github.com/offramp-dev/offramp/internal/kube/request"
	"github.com/offramp-dev/offramp/internal/kube/snapshot"
	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/internal/status/metrics"
)

// emptyCluster is a cache, and an API server, with nothing in it.
type emptyCluster struct {
	cache.Cache
	client.Client
}

func (emptyCluster) Get(_ context.Context, key client.ObjectKey, _ client.Object, _ ...client.GetOption) error {
	return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
}

func (emptyCluster) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }

func (emptyCluster) Create(context.Context, client.Object, ...client.CreateOption) error { return nil }

// FuzzAdmission gives every webhook the same bytes. In an empty cluster there is nothing to hold, so none may refuse.
func FuzzAdmission(f *testing.F) {
	const pod = `{"metadata": {"labels": {"offramp.dev/protect": "true"}, "annotations": {"offramp.dev/stop-hook": "shell"}}, "spec": {"containers": [{"lifecycle": {"preStop": {"sleep": {"seconds": 5}}}}]}}`
	const node = `{"metadata": {"annotations": {"offramp.dev/notices": "{\"instanceID\": \"i-0123456789abcdef0\"}"}}, "spec": {"unschedulable": true, "providerID": "aws:///a/i-0123456789abcdef0"}}`
	for _, seed := range []string{pod, node, `{"apiVersion": "policy/v1beta1", "deleteOptions": {"gracePeriodSeconds": -1, "dryRun": ["All"]}}`, `{"metadata": {"labels": {"offramp.dev/protect": "true"}}}`, "null", "[", ""} {
		f.Add([]byte(seed), []byte(seed), []byte("{}"))
		f.Add([]byte(seed), []byte("{}"), []byte(seed))
	}
	log.SetLogger(logr.Discard())
	s, empty := settings.Default(), emptyCluster{}
	s.LeaderElection.Enabled, s.LongJobs.Namespaces = false, []string{settings.EveryNamespace}
	h := &Holds{
		Observer:   &snapshot.Observer{Clock: clock.RealClock{}, Cached: empty, Uncached: empty, Pods: podcache.New(nil), Workers: empty, Settings: &s},
		Departures: request.NewDirectDesk(empty), Placeholders: placeholder.Keeper{Kube: empty, Writer: empty, Settings: &s},
		Events: notify.Events{Recorder: &events.FakeRecorder{}}, Metrics: metrics.New(nil),
	}
	f.Fuzz(func(t *testing.T, object, old, options []byte) {
		req := admission.Request{AdmissionRequest: admissionv1.AdmissionRequest{Namespace: "web", Name: "pod"}}
		req.Object.Raw, req.OldObject.Raw, req.Options.Raw, req.UserInfo.Username = object, old, options, retriers[0]
		for path, handler := range h.handlers() {
			response := handler(t.Context(), req)
			if !response.Allowed {
				t.Errorf("%s refuses: %v", path, response.Result)
			}
			for _, change := range response.Patches {
				if !strings.HasPrefix(change.Path, "/spec/containers/") && change.Path != "/spec/terminationGracePeriodSeconds" {
					t.Errorf("%s changes %s", path, change.Path)
				}
			}
		}
	})
}
