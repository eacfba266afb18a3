package stage

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
)

// Unless the agent runs, the namespace is restricted, so that a pod of ours which is not would be refused.
const namespaces = `
apiVersion: v1
kind: Namespace
metadata:
  name: offramp
  labels: {pod-security.kubernetes.io/enforce: %s}
---
apiVersion: v1
kind: Namespace
metadata: {name: ingress}
`

// HasCRDs reports whether offramp's resources were installed.
func (st *Stage) HasCRDs() bool { return st.With == WithOfframp || st.With == WithExternal }

// prepare does what an operator would do first. On real nodes helm installs the CRDs later.
func (st *Stage) prepare(ctx context.Context) error {
	level := "restricted"
	if st.Scenario.Offramp.Agent {
		level = "privileged"
	}
	if err := st.Apply(ctx, fmt.Sprintf(namespaces, level)); err != nil {
		return err
	}
	if err := errors.Join(st.labelNamespace(ctx), st.putHooks()); err != nil {
		return err
	}
	if st.Scenario.Offramp.Queue {
		st.Cloud.CreateQueue()
	}
	if st.With == WithExternal || st.With == WithOfframp && !st.RealNodes {
		if err := st.applyCRDs(ctx); err != nil {
			return err
		}
	}
	if err := st.installBindings(ctx, scenario.Early); err != nil {
		return err
	}
	return st.StartControllers(ctx)
}

func (st *Stage) applyCRDs(ctx context.Context) error {
	if _, err := st.Kubectl(ctx, "apply", "--server-side", "--filename", chart+"/definitions"); err != nil {
		return err
	}
	return sandbox.Eventually(ctx, startLimit, func(ctx context.Context) error {
		if err := st.Kube.List(ctx, &v1alpha1.BalancerList{}); err != nil {
			return err
		}
		return errors.Join(st.Kube.List(ctx, &v1alpha1.DepartureList{}), st.Kube.List(ctx, &v1alpha1.WitnessList{}), st.Kube.List(ctx, &v1alpha1.HistoryList{}))
	})
}

func (st *Stage) protect(ctx context.Context) (err error) {
	switch {
	case st.With == WithOfframp:
		st.Tell("Starting offramp.")
		return st.startOfframp(ctx)
	case st.With == WithExternal && len(st.Command) > 0:
		cmd := st.Box.Command(ctx, st.Command[0], st.Command[1:]...)
		cmd.Env = append(st.Env(), "PATH="+os.Getenv("PATH"), "HOME="+st.Box.Path())
		st.external, err = st.Box.Start("external", cmd)
	}
	return err
}
