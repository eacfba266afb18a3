package play

import (
	"context"
	"errors"
	"fmt"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

// stall replaces a standing stall, so that only a later call counts as held.
func (p *Play) stall(action string) error {
	if pause := p.pauser(action); pause != nil {
		pause(true)
		return nil
	}
	stall, err := p.Cloud.Stall(action, cloud.BeforeEffect)
	if err != nil {
		return err
	}
	if old := p.stalls[action]; old != nil {
		old.Lift()
	}
	p.stalls[action] = stall
	return nil
}

func (p *Play) resume(action string) error {
	switch pause := p.pauser(action); {
	case pause != nil:
		pause(false)
	case p.stalls[action] == nil:
		return fmt.Errorf("%s is not stalled", action)
	default:
		p.stalls[action].Lift()
		delete(p.stalls, action)
	}
	return nil
}

// pauser is nil for an action of AWS.
func (p *Play) pauser(name string) func(paused bool) {
	switch name {
	case scenario.CloudController:
		return p.CloudController.Pause
	case scenario.ProxyRules:
		return p.StallKubeProxy
	}
	return nil
}

// LiftFaults ends those that the steps have left standing.
func (p *Play) LiftFaults() error {
	p.CloudController.Pause(false)
	p.StallKubeProxy(false)
	p.Cloud.SetOutage(cloud.NoOutage)
	p.Cloud.ShiftAway("")
	for _, stall := range p.stalls {
		stall.Lift()
	}
	clear(p.stalls)
	return p.SlowAPI(0)
}

// crash returns once a new leader has taken over.
func (p *Play) crash(ctx context.Context) error {
	if p.Offramp == nil {
		return errors.New("offramp is not running")
	}
	if err := p.Offramp.KillLeader(ctx); err != nil {
		return err
	}
	for action := range p.stalls {
		if err := p.stall(action); err != nil {
			return err
		}
	}
	return p.Offramp.Restart(ctx)
}

// depose leaves every replica running and none leading, until the lease is deleted.
func (p *Play) depose(ctx context.Context) error {
	if p.Offramp == nil {
		return errors.New("offramp is not running")
	}
	if _, err := p.Kubectl(ctx, "--namespace", stage.Namespace, "patch", "lease", v1alpha1.LeaseName, "--patch", `{"spec": {"holderIdentity": "nobody", "leaseDurationSeconds": 3600}}`); err != nil {
		return err
	}
	return sandbox.Eventually(ctx, patience, func(ctx context.Context) error {
		revived, err := p.Offramp.Revive(ctx)
		if revived == 0 {
			return errors.Join(err, errors.New("the leader has not noticed"))
		}
		return err
	})
}
