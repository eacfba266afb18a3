package core_test

import (
	"context"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/offramp-dev/offramp/internal/core/model"
)

// restartingServer is an API server that forgets its history at each restart, so that watchers have to list again.
type restartingServer struct {
	mu       sync.Mutex
	down     bool
	restarts int
	watches  []watch.Interface
	lastList time.Time
}

func (s *restartingServer) version() string { return strconv.Itoa(s.restarts + 1) }

func (s *restartingServer) IsWatchListSemanticsUnSupported() bool { return true }

func (s *restartingServer) List(metav1.ListOptions) (runtime.Object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down {
		return nil, syscall.ECONNREFUSED
	}
	s.lastList = time.Now()
	return &corev1.ServiceList{ListMeta: metav1.ListMeta{ResourceVersion: s.version()}}, nil
}

func (s *restartingServer) Watch(options metav1.ListOptions) (watch.Interface, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.down:
		return nil, syscall.ECONNREFUSED
	case options.ResourceVersion != s.version():
		return nil, apierrors.NewResourceExpired("too old")
	}
	w := watch.NewRaceFreeFake()
	s.watches = append(s.watches, w)
	return w, nil
}

func (s *restartingServer) setDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range s.watches {
		w.Stop()
	}
	s.down, s.restarts, s.watches = down, s.restarts+1, nil
}

// state returns how many watch, and when the last of them listed.
func (s *restartingServer) state() (int, time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.watches), s.lastList
}

// The jitter is client-go's own and has no seed. The allowance is for its worst case, so no draw can fail this.
func TestClientGoWatchersCatchUpWithinTheAllowance(t *testing.T) {
	const watchers = 200
	for _, c := range []struct{ earlier, between, length time.Duration }{
		{length: time.Second}, {length: 3 * time.Second}, {length: 7 * time.Second}, {length: 15 * time.Second}, {length: time.Minute}, {length: 10 * time.Minute},
		{earlier: 7 * time.Second, between: 45 * time.Second, length: time.Second},
		{earlier: 100 * time.Second, between: 3*time.Minute + time.Second, length: time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(logr.NewContext(t.Context(), logr.Discard()))
			defer cancel()
			server := &restartingServer{}
			for range watchers {
				go cache.NewReflector(server, &corev1.Service{}, cache.NewStore(cache.MetaNamespaceKeyFunc), 0).RunWithContext(ctx)
			}
			var outage model.Outage
			goDown := func(length time.Duration) {
				outage = model.Outage{Began: time.Now(), Ended: time.Now().Add(length), PreviousEnded: outage.Ended}
				server.setDown(true)
				time.Sleep(length)
				server.setDown(false)
			}
			if time.Sleep(time.Hour); c.earlier > 0 {
				goDown(c.earlier)
				time.Sleep(c.between)
			}
			goDown(c.length)
			time.Sleep(time.Until(outage.CaughtUpAt()))
			synctest.Wait()
			current, last := server.state()
			if current != watchers {
				t.Errorf("%+v: only %d of %d watchers are current after %s", c, current, watchers, time.Since(outage.Ended))
			}
			t.Logf("%+v: the slowest took %s of %s", c, last.Sub(outage.Ended).Round(time.Second), time.Since(outage.Ended))
		})
	}
}
