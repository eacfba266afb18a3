package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

var hookName = regexp.MustCompile(`^[A-Za-z0-9_/-]{1,255}$`)

// Validate returns the first fault, as one sentence that names the fix.
func (s *Settings) Validate() error {
	return cmp.Or(s.validateNames(), s.validateMode(), s.validateScope(), s.validateFleet(), s.validateAddresses(),
		s.validateDurations(), s.validateLimits(), s.Placeholder.validate())
}

func (s *Settings) validateNames() error {
	switch {
	case s.ClusterName == "":
		return errors.New("the cluster has no name; pass --cluster-name or set clusterName")
	// Such a name matches no tag, so Auto Scaling groups would be missed in silence.
	case s.ClusterName != strings.TrimSpace(s.ClusterName):
		return fmt.Errorf("clusterName (--cluster-name) cannot be %q; remove the space around it", s.ClusterName)
	case len(validation.IsDNS1123Label(s.Namespace)) > 0:
		return fmt.Errorf("namespace cannot be %q; write the name of the namespace that offramp runs in", s.Namespace)
	case len(validation.IsDNS1035Label(s.Webhooks.Name)) > 0:
		return fmt.Errorf("webhooks.name cannot be %q; write the name of offramp's Service and webhook configurations",
			s.Webhooks.Name)
	case s.Webhooks.CertSecret != "" && len(validation.IsDNS1123Subdomain(s.Webhooks.CertSecret)) > 0:
		return fmt.Errorf("webhooks.certSecret cannot be %q; write the name of a Secret", s.Webhooks.CertSecret)
	case s.Protect != ProtectLabelled && s.Protect != ProtectAll:
		return fmt.Errorf("protect cannot be %.80q; write %s or %s", s.Protect, ProtectLabelled, ProtectAll)
	case !s.Cordon.Valid():
		return fmt.Errorf("cordon cannot be %q; write %s or %s", s.Cordon, CordonImmediately, CordonOnDrain)
	case !hookName.MatchString(s.AutoScaling.HookName):
		return fmt.Errorf("autoScaling.hookName cannot be %q; use up to 255 letters, digits, '-', '_' or '/'",
			s.AutoScaling.HookName)
	}
	for _, namespace := range s.IngressNamespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return fmt.Errorf("ingressNamespaces cannot hold %q; write the name of one namespace in each item", namespace)
		}
	}
	return cmp.Or(point("releaseAt.node", s.ReleaseAt.Node), point("releaseAt.pod", s.ReleaseAt.Pod))
}

func (s *Settings) validateFleet() error {
	for _, namespace := range s.LongJobs.Namespaces {
		if namespace != EveryNamespace && len(validation.IsDNS1123Label(namespace)) > 0 {
			return fmt.Errorf(
				`longJobs.namespaces cannot hold %.80q; write the name of one namespace in each item, or "*" for all`, namespace)
		}
	}
	switch launch := s.Serving.LaunchHook; {
	case s.LongJobs.ProtectInstances && (!s.AutoScaling.Enabled || len(s.LongJobs.Namespaces) == 0):
		return errors.New(
			"longJobs.protectInstances would have no effect; set longJobs.namespaces, and turn autoScaling.enabled on")
	case launch != "" && (!hookName.MatchString(launch) || launch == s.AutoScaling.HookName):
		return fmt.Errorf("serving.launchHook cannot be %.80q; use up to 255 letters, digits, '-', '_' or '/', "+
			"and another name than autoScaling.hookName", launch)
	case launch != "" && (!s.Serving.Enabled || !s.AutoScaling.Enabled):
		return errors.New("serving.launchHook would never be completed; turn serving.enabled and autoScaling.enabled on")
	case s.Pacing.NodesAtOnce < 1:
		return fmt.Errorf("pacing.nodesAtOnce cannot be %d; write 1 or more", s.Pacing.NodesAtOnce)
	}
	return nil
}

func (s *Settings) validateScope() error {
	if !slices.Contains([]DataPlane{DataPlaneAuto, DataPlaneKubeProxy, DataPlaneOther}, s.DataPlane) {
		return fmt.Errorf("dataPlane cannot be %q; write %s, %s or %s",
			s.DataPlane, DataPlaneAuto, DataPlaneKubeProxy, DataPlaneOther)
	}
	for _, name := range s.Presets {
		if _, known := presets[name]; !known {
			return fmt.Errorf(
				"presets cannot hold %q; write %s, %s or %s in each item, and opt any other proxy in with the label %s",
				name, IngressNginx, Traefik, EnvoyGateway, v1alpha1.ProtectLabel)
		}
	}
	for _, key := range s.Taints {
		if len(validation.IsQualifiedName(key)) > 0 {
			return fmt.Errorf("taints cannot hold %.80q; write a taint's key in each item, with no value or effect", key)
		}
	}
	if _, err := s.Queue.Parse(); err != nil {
		return err
	}
	_, err := s.NamedBalancers()
	return err
}

func point(name string, value Point) error {
	if value != Quiet && value != Drained {
		return fmt.Errorf("%s cannot be %q; write %s or %s", name, value, Quiet, Drained)
	}
	return nil
}

func (s *Settings) validateAddresses() error {
	// The stop hook appends its path, which would be lost after a ? or a #.
	if u, err := url.Parse(s.StopHook.URL); err != nil || u.Scheme != "http" || u.Hostname() == "" ||
		strings.ContainsAny(s.StopHook.URL, "?#") {
		return fmt.Errorf("stopHook.url cannot be %q; write the address at which pods reach stopHook.listen, "+
			"such as http://offramp.offramp.svc:8081", s.StopHook.URL)
	}
	return cmp.Or(address("listen (--listen)", s.Listen), address("profileListen", cmp.Or(s.ProfileListen, ":0")),
		address("webhooks.listen", s.Webhooks.Listen), address("stopHook.listen", s.StopHook.Listen))
}

func address(name, value string) error {
	if _, _, err := SplitAddress(value); err != nil {
		return fmt.Errorf("%s cannot be %q; write HOST:PORT or :PORT, such as :8080", name, value)
	}
	return nil
}

// SplitAddress takes a listen address apart.
func SplitAddress(value string) (host string, port int, err error) {
	host, portText, err := net.SplitHostPort(value)
	if err != nil {
		return "", 0, err
	}
	number, err := strconv.ParseUint(portText, 10, 16)
	return host, int(number), err
}

func (s *Settings) validateLimits() error {
	switch {
	case !(s.AWS.CallsPerSecond > 0 && s.AWS.CallsPerSecond <= 1000):
		return fmt.Errorf("aws.callsPerSecond cannot be %g; write a number above 0, up to 1000", s.AWS.CallsPerSecond)
	case s.AWS.Burst < 1:
		return fmt.Errorf("aws.burst cannot be %d; write 1 or more", s.AWS.Burst)
	case s.Notices.RebalanceAtOnce < 1:
		return fmt.Errorf("notices.rebalanceAtOnce cannot be %d; write 1 or more", s.Notices.RebalanceAtOnce)
	case s.History.MaxCount < 1:
		return fmt.Errorf("history.maxCount cannot be %d; write 1 or more", s.History.MaxCount)
	}
	return nil
}

func (p *Placeholder) validate() error {
	if p.Image == "" {
		return errors.New("placeholder.image is empty; name an image that only sleeps, or leave the setting out")
	}
	for _, key := range slices.Sorted(maps.Keys(p.Labels)) {
		if value := p.Labels[key]; len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0 {
			return fmt.Errorf("placeholder.labels cannot hold %q: %q; write a valid Kubernetes label", key, value)
		}
	}
	return cmp.Or(quantity("placeholder.cpu", p.CPU, "1m"), quantity("placeholder.memory", p.Memory, "16Mi"))
}

func quantity(name, value, example string) error {
	if q, err := resource.ParseQuantity(value); err != nil || q.Sign() < 0 {
		return fmt.Errorf("%s cannot be %q; write a Kubernetes quantity such as %s", name, value, example)
	}
	return nil
}
