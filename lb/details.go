package lb

import (
	"maps"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

// details remembers what AWS needs to take a target back, beyond its id and
// port: the zone of an address outside the VPC, and a QUIC server id.
type details struct {
	mu     sync.Mutex
	known  map[groupMember]detail
	pruned time.Time
}

type groupMember struct {
	arn    string
	target v1alpha1.Target
}

type detail struct {
	zone, quicServerID *string
	seen               time.Time
}

func (d *details) note(arn string, target v1alpha1.Target, reported types.TargetDescription) {
	found := detail{quicServerID: reported.QuicServerId, seen: time.Now()}
	// AWS refuses a zone for an instance.
	if target.IsAddress() {
		found.zone = reported.AvailabilityZone
	}
	if found.zone == nil && found.quicServerID == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.known == nil {
		d.known = map[groupMember]detail{}
	}
	d.known[groupMember{arn, target}] = found
}

func (d *details) forgetOld() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.pruned) > memory {
		d.pruned = time.Now()
		maps.DeleteFunc(d.known, func(_ groupMember, old detail) bool { return time.Since(old.seen) > memory })
	}
}

func (d *details) describe(arn string, targets []v1alpha1.Target) []types.TargetDescription {
	d.mu.Lock()
	defer d.mu.Unlock()
	list := make([]types.TargetDescription, len(targets))
	for i, target := range targets {
		found := d.known[groupMember{arn, target}]
		list[i] = types.TargetDescription{
			Id: &target.ID, Port: &target.Port, AvailabilityZone: found.zone, QuicServerId: found.quicServerID,
		}
	}
	return list
}
