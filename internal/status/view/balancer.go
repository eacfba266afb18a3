package view

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/settings"
)

// Balancer is a Classic Load Balancer or one target group.
type Balancer struct {
	Name       string `json:"name"`
	Kind       string `json:"kind"`
	ID         string `json:"id" doc:"A Classic balancer's name, or a target group's ARN."`
	Service    string `json:"service,omitempty" doc:"NAMESPACE/NAME."`
	Policy     string `json:"policy,omitempty" doc:"The Service's externalTrafficPolicy."`
	TargetType string `json:"targetType"`

	Read       bool   `json:"read" doc:"False for one that leads to no node and no protected pod, whose counts are then 0."`
	Problem    string `json:"problem,omitempty" doc:"Why the last read failed."`
	Registered int    `json:"registered"`
	Healthy    int    `json:"healthy"`
	Removed    int    `json:"removed" doc:"Targets that offramp is keeping out."`
	Floor      int    `json:"floor" doc:"The healthy targets that a cordon must leave."`
	Headroom   int    `json:"headroom" doc:"How many more could be cordoned."`

	Lags       []string `json:"lags,omitempty" doc:"For how long it went on sending in its latest departures, the newest first."`
	LongestLag string   `json:"longestLag,omitempty"`

	Settings   BalancerSettings `json:"settings"`
	Correction *Correction      `json:"correction,omitempty" doc:"Left out where there is nothing to correct."`
}

// Correction is what offramp has done about an AWS default that cuts requests, or why it has not.
type Correction struct {
	State   string   `json:"state" doc:"Pending, Corrected, Declared, Skipped, Refused or GivenUp."`
	Message string   `json:"message"`
	Changes []Change `json:"changes,omitempty" doc:"What a cleanup would undo."`
}

// Change is one attribute of a target group, or one annotation of a Service.
type Change struct {
	Key  string `json:"key"`
	From string `json:"from,omitempty" doc:"Left out where there was no value."`
	To   string `json:"to"`
}

// BalancerSettings are AWS's, and those of offramp that apply to the balancer.
type BalancerSettings struct {
	Draining        string `json:"draining" doc:"The connection draining timeout, or the deregistration delay."`
	CrossZone       bool   `json:"crossZone"`
	ResetsUnhealthy bool   `json:"resetsUnhealthy"`
	Settle          string `json:"settle"`
	NodeReleaseAt   string `json:"nodeReleaseAt"`
	PodReleaseAt    string `json:"podReleaseAt"`
}

// OfBalancers returns the views of them all, by name.
func (s Snapshot) OfBalancers() []Balancer {
	removed := map[v1alpha1.BalancerRef]map[v1alpha1.Target]bool{}
	for i := range s.Departures {
		d := &s.Departures[i]
		for _, t := range d.Status.Targets {
			if !d.Finished() && t.Counted && t.DeregisteredAt != nil && t.State != v1alpha1.TargetRestored {
				if removed[t.Balancer] == nil {
					removed[t.Balancer] = map[v1alpha1.Target]bool{}
				}
				removed[t.Balancer][t.Target] = true
			}
		}
	}
	views := []Balancer{}
	for i := range s.Balancers {
		views = append(views, ofBalancer(&s.Balancers[i], removed[s.Balancers[i].Spec.BalancerRef]))
	}
	slices.SortFunc(views, func(a, b Balancer) int { return cmp.Compare(a.Name, b.Name) })
	return views
}

func ofBalancer(b *v1alpha1.Balancer, removed map[v1alpha1.Target]bool) Balancer {
	spec, applied := b.Spec, b.Spec.Applied
	v := Balancer{
		Name: b.Name, Kind: string(spec.Kind), ID: spec.ID, TargetType: spec.TargetType, Removed: len(removed),
		Settings: BalancerSettings{
			Draining: (time.Duration(spec.DrainingSeconds) * time.Second).String(), CrossZone: !spec.CrossZoneOff,
			ResetsUnhealthy: spec.ResetsUnhealthy,
			Settle:          applied.Settle.Duration.String(), NodeReleaseAt: applied.NodeReleaseAt,
			PodReleaseAt: applied.PodReleaseAt,
		},
	}
	for _, lag := range b.Status.Lags {
		v.Lags, v.LongestLag = append(v.Lags, tenths(lag.Duration())), tenths(v1alpha1.LongestLag(b.Status.Lags))
	}
	if c := spec.Correction; c != nil {
		v.Correction = &Correction{State: string(c.State), Message: c.Message}
		for _, change := range c.Changes {
			v.Correction.Changes = append(v.Correction.Changes, Change(change))
		}
	}
	if spec.Service.Name != "" {
		v.Service = spec.Service.Namespace + "/" + spec.Service.Name
	}
	if spec.TargetType == v1alpha1.TargetTypeInstance {
		v.Policy = string(spec.Service.TrafficPolicy)
	}
	observed := meta.FindStatusCondition(b.Status.Conditions, v1alpha1.ConditionObserved)
	if v.Read = observed != nil; !v.Read {
		return v
	}
	if observed.Status != metav1.ConditionTrue {
		v.Problem = observed.Message
	}
	for _, member := range b.Status.Members {
		if member.Health.Registered() {
			v.Registered++
		}
		if member.Health == v1alpha1.HealthHealthy && !member.Shifted && !removed[member.Target] {
			v.Healthy++
		}
	}
	v.Floor = settings.Floor{Targets: int(applied.FloorTargets),
		Percent: int(applied.FloorPercent)}.Of(v.Healthy + v.Removed)
	v.Headroom = max(0, v.Healthy-v.Floor)
	return v
}

func tenths(d time.Duration) string { return d.Round(100 * time.Millisecond).String() }

// balancerName is the one in a departure's message.
func (s Snapshot) balancerName(ref v1alpha1.BalancerRef) string {
	for i := range s.Balancers {
		if spec := s.Balancers[i].Spec; spec.BalancerRef == ref && spec.Service.Name != "" {
			return fmt.Sprintf("%s of %s/%s", ref.Kind, spec.Service.Namespace, spec.Service.Name)
		}
	}
	return fmt.Sprintf("%s %s", ref.Kind, ref.ID)
}
