package settings

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// PresetName names a proxy that offramp knows.
type PresetName string

// The presets.
const (
	IngressNginx PresetName = "ingress-nginx"
	Traefik      PresetName = "traefik"
	EnvoyGateway PresetName = "envoy-gateway"
)

// HookKind is a way to make a stopping pod wait.
type HookKind string

// The kinds of stop hook.
const (
	// HookShell asks offramp when to go on. It needs sh, date, sleep, timeout and wget.
	HookShell HookKind = "shell"
	// HookSleep is the kubelet's own fixed wait, which needs nothing of the image.
	HookSleep HookKind = "sleep"
	HookNone  HookKind = "none"
)

// Proxy is how one pod is protected.
type Proxy struct {
	// Protected is false for a pod that offramp leaves alone.
	Protected bool
	// Declines is set if the pod's own label says so. Its namespace then does not protect it.
	Declines bool
	// Container is the one that serves, if its name is known.
	Container string
	// Hook is the kind that is wished for. The pod's image and its own preStop decide whether it gets that.
	Hook HookKind
}

type preset struct {
	labels    labels.Set
	container string
	hook      HookKind
}

const (
	nameLabel      = "app.kubernetes.io/name"
	componentLabel = "app.kubernetes.io/component"
)

// The chart repeats these labels.
var presets = map[PresetName]preset{
	IngressNginx: {labels.Set{nameLabel: "ingress-nginx", componentLabel: "controller"}, "controller", HookShell},
	Traefik:      {labels.Set{nameLabel: "traefik"}, "traefik", HookShell},
	EnvoyGateway: {labels.Set{nameLabel: "envoy", componentLabel: "proxy"}, "envoy", HookSleep},
}

// PodSelectors together select the pods that are watched for their own labels, whatever Services there are.
// They can overlap.
func (s *Settings) PodSelectors() (selectors []labels.Selector) {
	for _, key := range []string{v1alpha1.ProtectLabel, v1alpha1.IsolatedLabel} {
		// Any value, so that a malformed one can be reported.
		labelled, _ := labels.NewRequirement(key, selection.Exists, nil)
		selectors = append(selectors, labels.NewSelector().Add(*labelled))
	}
	for _, name := range s.Presets {
		selectors = append(selectors, labels.SelectorFromSet(presets[name].labels))
	}
	return selectors
}

// Proxy reads a pod's own labels and annotations. A malformed value is ignored, and returned as a fault.
func (s *Settings) Proxy(podLabels, annotations map[string]string) (proxy Proxy, faults []error) {
	proxy.Hook = HookSleep
	for name, p := range presets {
		if labels.ValidatedSetSelector(p.labels).Matches(labels.Set(podLabels)) {
			proxy = Proxy{Protected: slices.Contains(s.Presets, name), Container: p.container, Hook: p.hook}
		}
	}
	own, faults := protectLabel(podLabels)
	if own != nil {
		proxy.Protected, proxy.Declines = *own, !*own
	}
	value, set := annotations[v1alpha1.StopHookAnnotation]
	switch kind := HookKind(tidy(value)); {
	case kind == HookShell, kind == HookSleep, kind == HookNone:
		proxy.Hook = kind
	case set:
		faults = append(
			faults, malformed(v1alpha1.StopHookAnnotation, value, fmt.Sprintf("%s, %s or %s", HookShell, HookSleep, HookNone)))
	}
	return proxy, faults
}

// HasShellTools reports whether an image is known to have all that HookShell needs. A preset's labels do not tell,
// since hardened rebuilds come with the same chart.
// The pod's annotation does, and so does a name of the project's own image.
func HasShellTools(image string, annotations map[string]string) bool {
	repository, _, _ := strings.Cut(image, "@")
	if tag := strings.LastIndexByte(repository, ':'); tag > strings.LastIndexByte(repository, '/') {
		repository = repository[:tag]
	}
	return HookKind(tidy(annotations[v1alpha1.StopHookAnnotation])) == HookShell || upstreamImage.MatchString(repository)
}

// upstreamImage takes a mirror too, but for Traefik only one that keeps Docker Hub's path:
// rebuilds are also called traefik.
var upstreamImage = regexp.MustCompile(
	`(^|/)ingress-nginx(/controller(-chroot)?)?$|^(docker\.io/)?traefik$|(^|/)library/traefik$`)

func tidy(value string) string { return strings.ToLower(strings.TrimSpace(value)) }

func malformed(name, value, fix string) error {
	return fmt.Errorf("%s cannot be %.60q, so it is ignored; write %s", name, value, fix)
}
