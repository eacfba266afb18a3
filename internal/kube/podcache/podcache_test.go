package podcache

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/offramp-dev/offramp/internal/kube/marks"
)

type listAndWatch struct{ toolscache.ListWatch }

func (listAndWatch) IsWatchListSemanticsUnSupported() bool { return true }

func pod(version int, node string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "cart", ResourceVersion: strconv.Itoa(version), Labels: labels.Set{"app": "cart", "tier": "web"}},
		Spec:       corev1.PodSpec{NodeName: node},
	}
}

func TestAPodIsTheNewestThatAnyWatchHasSeenUntilAllHaveLostIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := Selection{Selector: "a"}, Selection{Selector: "b"}
		events := map[Selection]*apiwatch.FakeWatcher{a: apiwatch.NewFake(), b: apiwatch.NewFake()}
		c := New(func(s Selection) toolscache.ListerWatcher {
			return &listAndWatch{toolscache.ListWatch{
				ListWithContextFunc: func(context.Context, metav1.ListOptions) (runtime.Object, error) {
					return &corev1.PodList{Items: []corev1.Pod{*pod(1, "first")}}, nil
				},
				WatchFuncWithContext: func(context.Context, metav1.ListOptions) (apiwatch.Interface, error) { return events[s], nil },
			}}
		})
		isOn := func(want string) {
			t.Helper()
			synctest.Wait()
			found := slices.DeleteFunc([]string{"first", "second", "third"}, func(node string) bool { return len(c.On(node)) == 0 })
			if strings.Join(found, " ") != want || len(c.All()) != len(found) {
				t.Fatalf("%d pods are on %v, and not on %q", len(c.All()), found, want)
			}
		}
		if c.Synced() {
			t.Fatal("it is synced before it has begun")
		}
		c.Follow(t.Context(), sets.New(a, b))
		if isOn("first"); !c.Synced() {
			t.Fatal("it is not synced")
		}
		events[a].Modify(pod(3, "third"))
		isOn("third")
		events[b].Modify(pod(2, "second"))
		isOn("third")
		events[a].Delete(pod(4, "third"))
		isOn("third")
		c.Follow(t.Context(), sets.New(a))
		if isOn(""); len(c.index) > 0 {
			t.Errorf("the index keeps %v", c.index)
		}
	})
}

func TestAnIsolatedPodIsStillBehindItsService(t *testing.T) {
	c, isolated, own := New(nil), pod(1, "first"), labels.Set{"app": "cart"}
	if err := marks.Isolate(isolated, marks.Selectors{Services: []labels.Set{own}}, time.Unix(1, 0)); err != nil {
		t.Fatal(err)
	}
	c.replace(&entry{}, slim(isolated))
	for _, test := range []struct {
		namespace string
		selector  labels.Set
		pods      int
	}{{"shop", own, 1}, {"shop", labels.Set{"app": "cart", "tier": "db"}, 0}, {"shop", nil, 0}, {"web", own, 0}} {
		service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: test.namespace}, Spec: corev1.ServiceSpec{Selector: test.selector}}
		if got := len(c.Behind(service)); got != test.pods {
			t.Errorf("%+v selects %d", test, got)
		}
	}
}
