package health

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/internal/core/model"
)

// revision names the pods of a workload that are alike.
type revision struct{ namespace, workload, generateName string }

func revisionOf(object *corev1.Pod, pod *model.Pod) revision {
	return revision{pod.Namespace, pod.Workload, object.GenerateName}
}

const strategyKept = 15 * time.Minute

// strategies remembers the Deployments that roll, since offramp does not watch them.
type strategies struct {
	rolling map[revision]time.Time
	// recreating is asked again at each look: someone may be putting it right.
	recreating map[revision]bool
}

func (s *strategies) forget(now time.Time) {
	if s.recreating = map[revision]bool{}; s.rolling == nil {
		s.rolling = map[revision]time.Time{}
	}
	maps.DeleteFunc(s.rolling, func(_ revision, at time.Time) bool { return now.Sub(at) >= strategyKept })
}

func (s *strategies) recreates(ctx context.Context, kube client.Reader, of revision, now time.Time) (bool, error) {
	name, isDeployment := strings.CutPrefix(of.workload, "deployment/")
	if _, rolls := s.rolling[of]; rolls || !isDeployment || s.recreating[of] {
		return s.recreating[of], nil
	}
	var d appsv1.Deployment
	err := kube.Get(ctx, client.ObjectKey{Namespace: of.namespace, Name: name}, &d)
	if client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("read Deployment %s/%s: %w", of.namespace, name, err)
	}
	if d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		s.recreating[of] = true
	} else {
		s.rolling[of] = now
	}
	return s.recreating[of], nil
}
