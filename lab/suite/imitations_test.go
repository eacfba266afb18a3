package suite_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/lab/internal/stage"
)

const (
	// The API server lacks this kind, so nothing collects its pods.
	byJobQueue  = `{apiVersion: example.com/v1, kind: Queue, name: q, uid: q, controller: true}`
	daemonOwner = `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: nowhere, namespace: default}
spec:
  selector: {matchLabels: {runs: nowhere}}
  template:
    metadata: {labels: {runs: nowhere}}
    spec: {nodeSelector: {runs: nowhere}, containers: [{name: pause, image: "localhost/pause:lab"}]}`
	budget = `
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: %[1]s, namespace: %[2]s}
spec: {minAvailable: 1, selector: {matchLabels: {pod: %[1]s}}}`
)

// testPod runs on node-1. metadata and spec are further fields, each with its comma.
type testPod struct {
	name, metadata, spec string
	// daemon adds a DaemonSet to its owners, as offramp does for a placeholder. budget refuses its eviction.
	daemon, bare, budget bool
}

func (r remover) place(namespace string, pods ...testPod) {
	r.t.Helper()
	must(r.t, r.Apply(r.t.Context(), strings.Replace(daemonOwner, "default", namespace, 1)))
	var set appsv1.DaemonSet
	must(r.t, r.Kube.Get(r.t.Context(), client.ObjectKey{Namespace: namespace, Name: "nowhere"}, &set))
	var manifests []string
	for _, pod := range pods {
		owners := byJobQueue
		if pod.daemon {
			owners += fmt.Sprintf(", {apiVersion: apps/v1, kind: DaemonSet, name: nowhere, uid: %s}", set.UID)
		} else if pod.bare {
			owners = ""
		}
		manifests = append(manifests, fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata: {%[3]s name: %[1]s, namespace: %[2]s, labels: {pod: %[1]s, %[6]s: lab}, ownerReferences: [%[5]s]}
spec: {%[4]s nodeName: node-1, containers: [{name: pause, image: "localhost/pause:lab"}]}`, pod.name, namespace, pod.metadata, pod.spec, owners, stage.InstanceLabel))
		if pod.budget {
			manifests = append(manifests, fmt.Sprintf(budget, pod.name, namespace))
		}
	}
	must(r.t, r.Apply(r.t.Context(), strings.Join(manifests, "\n---")))
	r.kubectl("--namespace " + namespace + " wait pods --all --for=condition=Ready")
}

// followNode notes what Karpenter does to node-1.
func (r remover) followNode() *history {
	h := &history{}
	r.follow(h, &corev1.NodeList{}, func(event watch.Event) string {
		node := event.Object.(*corev1.Node)
		if node.Name != "node-1" {
			return ""
		} else if event.Type == watch.Deleted {
			return "gone"
		}
		var marks []string
		if node.DeletionTimestamp != nil {
			marks = append(marks, "deleted")
		}
		for _, taint := range node.Spec.Taints {
			marks = append(marks, taint.ToString())
		}
		if value, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]; excluded {
			marks = append(marks, "excluded="+value)
		}
		if node.Spec.Unschedulable {
			marks = append(marks, "cordoned")
		}
		return strings.Join(marks, " ")
	})
	return h
}

func (r remover) noteTermination(h *history) {
	eventually(r.t, func(context.Context) error {
		if !r.Cloud.Terminated(r.InstanceID("node-1")) {
			return errors.New("node-1 is not terminated")
		}
		return nil
	})
	h.note(func() string { return "terminated" })
}

const (
	tainted  = "karpenter.sh/disrupted:NoSchedule"
	excluded = "deleted " + tainted + " excluded=karpenter"
)

func TestTheImitationDisruptsANodeAsKarpenterDoes(t *testing.T) {
	forBothKinds(t, "steps: [{karpenter: node-1, after: 3s}]", func(r remover) {
		h := r.followNode()
		wait := r.begin()
		r.noteTermination(h)
		wait()
		r.expectHistory(h, tainted, "deleted "+tainted, excluded, "terminated", "gone")
		r.about("an empty node's drain", h.between(excluded, "terminated"), 5*time.Second)
		r.about("the finalizer's removal", h.between("terminated", "gone"), 5*time.Second)
	})
}

func TestTheImitationDrainsInTiersAsKarpenterDoes(t *testing.T) {
	forBothKinds(t, "steps: [{karpenter: node-1, forced: true}]", func(r remover) {
		const critical = "priorityClassName: system-node-critical,"
		r.place("default",
			testPod{name: "a", budget: true}, testPod{name: "a-bare", bare: true},
			testPod{name: "a-kept", metadata: `annotations: {karpenter.sh/do-not-disrupt: "true"},`},
			testPod{name: "b-daemon", daemon: true, budget: true},
			testPod{name: "c-critical", spec: critical, budget: true},
			testPod{name: "d-both", daemon: true, spec: critical},
			testPod{name: "tolerates-all", spec: "tolerations: [{operator: Exists}],"})
		h := r.followNode()
		wait := r.begin()
		r.expect("the Node is deleted", "a a-bare", r.asked)
		r.expect("a budget goes on refusing", "7", func() string { return fmt.Sprint(min(7, len(r.evictions()["a"]))) })
		times := r.evictions()["a"]
		r.about("backing off six times", times[6].Sub(times[0]), 6300*time.Millisecond)
		r.kubectl("delete pdb a")
		r.expect("only a pod that must not be disrupted is left in its tier", "a a-bare", r.asked)
		r.kubectl("delete pod a a-kept --ignore-not-found")
		r.expect("that pod has gone", "a a-bare b-daemon", r.asked)
		r.kubectl("delete pdb b-daemon")
		r.expect("the DaemonSet's pod has gone", "a a-bare b-daemon c-critical", r.asked)
		r.kubectl("delete pdb c-critical")
		r.noteTermination(h)
		wait()
		r.expect("the node has gone", "a a-bare b-daemon c-critical d-both", r.asked)
		r.expectHistory(h, "deleted", excluded, "terminated", "gone")
	})
}

func TestTheImitationKeepsItsDeadlineAsKarpenterDoes(t *testing.T) {
	forBothKinds(t, "steps: [{karpenter: node-1, forced: true, limit: 15s}]", func(r remover) {
		r.place("default",
			testPod{name: "slow", spec: "terminationGracePeriodSeconds: 300,", daemon: true, budget: true},
			testPod{name: "quick", spec: "terminationGracePeriodSeconds: 5,", budget: true})
		h, pods := r.followNode(), &history{}
		r.follow(pods, &corev1.PodList{}, func(event watch.Event) string {
			// A pod's last deletion, by its kubelet, has no grace period.
			if pod := event.Object.(*corev1.Pod); pod.DeletionTimestamp != nil && *pod.DeletionGracePeriodSeconds > 0 {
				return fmt.Sprintf("%s has about %d s", pod.Name, (*pod.DeletionGracePeriodSeconds+2)/5*5)
			}
			return ""
		})
		wait := r.begin()
		r.noteTermination(h)
		wait()
		r.expectHistory(pods, "slow has about 15 s", "quick has about 5 s")
		r.about("the wait for the quick pod", pods.between("slow has about 15 s", "quick has about 5 s"), 10*time.Second)
		r.expect("both have been deleted", "quick", r.asked)
	})
}

func TestTheImitationEvictsAsTheDeschedulerDoes(t *testing.T) {
	forBothKinds(t, "steps: [{evict: node-1, every: 4s}]", func(r remover) {
		r.place(stage.IngressNamespace,
			testPod{name: "free"}, testPod{name: "guarded", budget: true},
			testPod{name: "bare", bare: true}, testPod{name: "daemon", daemon: true},
			testPod{name: "critical", spec: "priorityClassName: system-cluster-critical,"},
			testPod{name: "scratch", spec: "volumes: [{name: tmp, emptyDir: {}}],"})
		wait := r.begin()
		r.expect("it starts", "free guarded", r.asked)
		r.expect("a budget goes on refusing", "3", func() string { return fmt.Sprint(min(3, len(r.evictions()["guarded"]))) })
		times := r.evictions()["guarded"]
		r.about("two rounds", times[2].Sub(times[0]), 8*time.Second)
		r.kubectl("--namespace ingress delete pdb guarded")
		r.kubectl("--namespace ingress delete pods bare daemon critical scratch")
		wait()
		r.expect("it has ended", "1", func() string { return fmt.Sprint(len(r.evictions()["free"])) })
	})
}

const rolloutSteps = `
steps:
  - apply: |
      {apiVersion: v1, kind: Service, metadata: {name: web, namespace: default}, spec: {selector: {app: web}, ports: [{port: 80}]}}
  - apply: |
      apiVersion: argoproj.io/v1alpha1
      kind: Rollout
      metadata: {name: web, namespace: default}
      spec:
        replicas: 3
        selector: {matchLabels: {app: web}}
        strategy: %s
        template:
          metadata: {labels: {app: web, version: old}}
          spec:
            containers: [{name: proxy, image: "localhost/plain-proxy:lab", readinessProbe: {httpGet: {path: /ping, port: 8080}, initialDelaySeconds: 1, periodSeconds: 1}}]
  - argo: web
  - kubectl: patch rollout web --type=merge --patch={"spec":{"template":{"metadata":{"labels":{"version":"new"}}}}}
  - argo: web
`

// followRollout notes the size of each ReplicaSet, when its pods are all there, and what the Service selects.
func (r remover) followRollout() *history {
	const hash = "rollouts-pod-template-hash"
	h, versions, sizes := &history{}, map[string]string{}, map[string][]int32{}
	r.follow(h, &appsv1.ReplicaSetList{}, func(event watch.Event) string {
		set := event.Object.(*appsv1.ReplicaSet)
		version, size := set.Spec.Template.Labels["version"], *set.Spec.Replicas
		if versions[set.Labels[hash]] = version; size == 0 && len(sizes[version]) == 0 {
			return ""
		}
		if owner := set.OwnerReferences[0]; owner.Kind != "Rollout" || !*owner.Controller || set.Name != "web-"+set.Spec.Selector.MatchLabels[hash] {
			return fmt.Sprintf("%s is owned by %v", set.Name, owner)
		}
		if !slices.Contains(sizes[version], size) {
			sizes[version] = append(sizes[version], size)
			return fmt.Sprintf("%s wants %d", version, size)
		}
		if version == "new" && set.Status.AvailableReplicas == size {
			return fmt.Sprintf("new has %d", size)
		}
		return ""
	})
	r.follow(h, &corev1.ServiceList{}, func(event watch.Event) string {
		if selected := event.Object.(*corev1.Service).Spec.Selector[hash]; selected != "" {
			return "the Service selects " + versions[selected]
		}
		return ""
	})
	return h
}

func TestTheImitationRollsOutACanaryAsArgoDoes(t *testing.T) {
	forBothKinds(t, fmt.Sprintf(rolloutSteps, "{canary: {steps: [{setWeight: 33}, {pause: {duration: 4s}}]}}"), func(r remover) {
		h := r.followRollout()
		r.begin()()
		r.expectHistory(h, "old wants 3", "new wants 1", "new has 1", "old wants 2",
			"new wants 2", "new has 2", "old wants 1", "new wants 3", "new has 3", "old wants 0")
		r.about("the pause", h.between("old wants 2", "new wants 2"), 4*time.Second)
	})
}

func TestTheImitationSwitchesBlueToGreenAsArgoDoes(t *testing.T) {
	forBothKinds(t, fmt.Sprintf(rolloutSteps, "{blueGreen: {activeService: web, scaleDownDelaySeconds: 4}}"), func(r remover) {
		h := r.followRollout()
		r.begin()()
		r.expectHistory(h, "old wants 3", "the Service selects old", "new wants 3", "new has 3", "the Service selects new", "old wants 0")
		r.about("the delay", h.between("the Service selects new", "old wants 0"), 4*time.Second)
	})
}
