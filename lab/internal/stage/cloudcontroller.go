package stage

import (
	"context"
	"errors"

	"k8s.io/client-go/informers"

	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/ccm"
)

// CloudController creates the balancers and owns their members.
type CloudController interface {
	Balancers() []*ccm.Balancer
	Pause(paused bool)
	// Restart has it sync every Service, as it does when it starts.
	Restart() error
	// Err says how it ended, if it has.
	Err() error
}

// ControllerKind chooses between a controller and its imitation. The zero value is the imitation. It can be a flag's value.
type ControllerKind int

// The kinds.
const (
	Imitated ControllerKind = iota
	Real
)

func (k ControllerKind) String() string {
	if k == Real {
		return "real"
	}
	return "imitated"
}

// Set takes the word that String gives.
func (k *ControllerKind) Set(word string) error {
	for _, kind := range []ControllerKind{Imitated, Real} {
		if word == kind.String() {
			*k = kind
			return nil
		}
	}
	return errors.New("write imitated or real")
}

// Type names the value in a flag's help.
func (ControllerKind) Type() string { return "kind" }

// startCloudController must come before the factory's start.
func (st *Stage) startCloudController(ctx context.Context, factory informers.SharedInformerFactory) error {
	config := ccm.Config{
		Cloud: st.Cloud, ClusterName: ClusterName, Kube: st.clientset, Informers: factory, Log: st.Log,
		DeregistrationDelay: st.Scenario.Cloud.DeregistrationDelay,
	}
	if st.CloudControllerKind == Imitated {
		imitation, err := ccm.Start(ctx, config)
		st.CloudController = imitation
		return err
	}
	path, err := binaries.CloudController(ctx, st.Say)
	if err != nil {
		return err
	}
	st.Tell("Starting the AWS cloud controller manager.")
	program, err := ccm.StartReal(ctx, config, st.Box, path, st.Kubeconfig)
	if err == nil {
		st.CloudController = program
	}
	return err
}
