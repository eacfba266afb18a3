package stage

import (
	"cmp"
	"context"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"

	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/lbc"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
)

// balancerController keeps the members of the target groups that one flavour of binding names.
type balancerController interface {
	// Install adds the binding CRD. The controller then works until ctx ends.
	Install(ctx context.Context) error
	Bound() []lbc.Bound
	// Err says how it ended, if it has.
	Err() error
}

func flavourOf(ingress *scenario.Ingress) lbc.Flavour {
	if ingress != nil && ingress.Owner == scenario.ByAutoMode {
		return lbc.AutoMode
	}
	return lbc.OpenSource
}

// startBalancerControllers must come before the factory's start.
func (st *Stage) startBalancerControllers(ctx context.Context, factory informers.SharedInformerFactory) error {
	untyped, err := dynamic.NewForConfig(st.Config)
	if err != nil {
		return err
	}
	st.balancerControllers = map[lbc.Flavour]balancerController{}
	for _, flavour := range []lbc.Flavour{lbc.OpenSource, lbc.AutoMode} {
		config := lbc.Config{Flavour: flavour, Cloud: st.Cloud, ClusterName: ClusterName, Kube: st.clientset, Dynamic: untyped, Informers: factory, Log: st.Log}
		config.Gateways = flavour == lbc.OpenSource && st.Scenario.Ingress != nil && st.Scenario.Ingress.Gateway
		if flavour != lbc.OpenSource || st.BalancerControllerKind == Imitated {
			st.balancerControllers[flavour] = lbc.Start(ctx, config)
			continue
		}
		program, err := binaries.BalancerController(ctx, st.Say)
		if err != nil {
			return err
		}
		st.balancerControllers[flavour] = lbc.NewReal(config, program, st.Box, st.ControlPlane)
	}
	return nil
}

// installBindings does nothing unless this is when the scenario wants their CRD.
func (st *Stage) installBindings(ctx context.Context, now scenario.Arrival) error {
	wanted := st.Scenario.Bindings
	// Only the imitation can install its own when it needs it.
	if st.BalancerControllerKind == Real {
		wanted = cmp.Or(wanted, scenario.Early)
	}
	if wanted != now {
		return nil
	}
	st.Tell("Installing the TargetGroupBinding CRD.")
	return st.balancerControllers[flavourOf(st.Scenario.Ingress)].Install(ctx)
}
