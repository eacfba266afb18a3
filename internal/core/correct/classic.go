package correct

import (
	"slices"
	"strconv"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/model"
	"github.com/offramp-dev/offramp/internal/core/words"
)

const (
	annotationPrefix = "service.beta.kubernetes.io/aws-load-balancer-"
	// idleSeconds is the cloud controller's default.
	idleSeconds = 60
)

// classicNeed goes by way of the Service, because the cloud controller would revert the attribute itself.
func classicNeed(b Balancer) need {
	n := need{
		safe: b.DrainingSeconds > 0,
		made: "offramp has turned connection draining on, with the Service's annotation " + v1alpha1.DrainingAnnotation + ".",
	}
	value, present := b.Annotations[v1alpha1.DrainingAnnotation]
	switch byHand := setByHand(b); {
	case !b.CloudControllers:
		n.obstacle = obstacle(v1alpha1.CorrectionSkipped,
			"offramp leaves this alone, because the balancer is not the cloud controller's, and its owner would revert it.")
	case present && (b.Record == nil || value != "true"):
		n.obstacle = obstacle(v1alpha1.CorrectionDeclared,
			"offramp leaves this alone, because the Service has the annotation %s.", v1alpha1.DrainingAnnotation)
	case present:
	case len(byHand) > 0:
		n.obstacle = obstacle(v1alpha1.CorrectionSkipped, "offramp leaves this alone, because the cloud controller would "+
			"then also reset what was set in AWS and not on the Service: %s.", words.List(byHand))
	default:
		n.changes = []v1alpha1.Change{{Key: v1alpha1.DrainingAnnotation, To: "true"}}
	}
	return n
}

// Busy reports whether offramp is paused, or a node is leaving a Classic balancer with no label to keep it out.
// At any change to the Service, the cloud controller would register that node again.
func Busy(s *model.Snapshot, ref v1alpha1.BalancerRef) bool {
	leavesUnlabelled := func(d v1alpha1.Departure) bool {
		labelled := model.IsNode(&d) && s.Nodes[d.Spec.Subject.Name].Exclusion != model.Nobody
		return !labelled && len(model.ProgressOf(&d).In(ref)) > 0
	}
	return s.Paused() || ref.Kind == v1alpha1.KindCLB && slices.ContainsFunc(s.Departures, leavesUnlabelled)
}

// setByHand names the attributes that differ from what the cloud controller writes at any change to the Service.
func setByHand(b Balancer) (names []string) {
	text := func(name string) string { return b.Annotations[annotationPrefix+name] }
	on := func(name string) bool {
		yes, _ := strconv.ParseBool(text(name))
		return yes
	}
	number := func(name string, fallback int32) int32 {
		if n, err := strconv.ParseInt(text(name), 10, 32); err == nil {
			return int32(n)
		}
		return fallback
	}
	if on("cross-zone-load-balancing-enabled") == b.CrossZoneOff {
		names = append(names, "cross-zone balancing")
	}
	if idle := b.Classic.IdleSeconds; idle != 0 && idle != number("connection-idle-timeout", idleSeconds) {
		names = append(names, "the idle timeout")
	}
	log, logs := b.Classic.AccessLog, on("access-log-enabled")
	if logs != (log.Bucket != "") || logs && (log.Bucket != text("access-log-s3-bucket-name") ||
		log.Prefix != text("access-log-s3-bucket-prefix") || log.Minutes != number("access-log-emit-interval", log.Minutes)) {
		names = append(names, "the access log")
	}
	return names
}
