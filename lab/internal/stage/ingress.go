package stage

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"math"
	"strings"
	"text/template"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/controlplane"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
)

const startLimit = controlplane.StartLimit

//go:embed ingress.yaml
var ingressManifest string

var ingressTemplate = template.Must(template.New("ingress").Parse(ingressManifest))

func (st *Stage) deployIngress(ctx context.Context) error {
	if st.Scenario.Ingress == nil {
		return nil
	}
	st.Tell("Starting the ingress.")
	values := struct {
		*scenario.Ingress
		Sleep int
	}{Ingress: st.Scenario.Ingress}
	if st.With == WithSleep {
		values.Sleep = int(math.Ceil(st.Sleep.Seconds()))
	}
	var manifest strings.Builder
	if err := ingressTemplate.Execute(&manifest, values); err != nil {
		return err
	}
	if err := st.Apply(ctx, manifest.String()); err != nil {
		return err
	}
	return sandbox.Eventually(ctx, startLimit+st.Sleep, func(ctx context.Context) error {
		var deployment appsv1.Deployment
		if err := st.Kube.Get(ctx, client.ObjectKey{Namespace: "ingress", Name: "ingress"}, &deployment); err != nil {
			return err
		}
		if available := int(deployment.Status.AvailableReplicas); available < values.Replicas {
			return fmt.Errorf("%d of %d ingress pods are available", available, values.Replicas)
		}
		return nil
	})
}

// warmUp spares every scenario the first health checks, and returns nil once the scene is set.
func (st *Stage) warmUp(ctx context.Context) error {
	ingress := st.Scenario.Ingress
	if ingress == nil {
		return nil
	}
	balancers := st.CloudController.Balancers()
	if len(balancers) == 0 || len(balancers[0].Registered()) < st.Scenario.Nodes {
		return errors.New("the cloud controller has not registered every node")
	}
	wanted := st.Scenario.Nodes
	if ingress.Policy == scenario.Local {
		wanted = ingress.Replicas
	}
	balancers[0].WarmUp(ctx)
	healthy := 0
	for _, member := range balancers[0].Members() {
		if member.State == cloud.Healthy {
			healthy++
		}
	}
	if healthy != wanted {
		return fmt.Errorf("%d targets are healthy, not %d", healthy, wanted)
	}
	if st.Offramp == nil {
		return nil
	}
	var found v1alpha1.BalancerList
	if err := st.Kube.List(ctx, &found); err != nil {
		return err
	}
	if len(found.Items) == 0 || !meta.IsStatusConditionTrue(found.Items[0].Status.Conditions, v1alpha1.ConditionObserved) || int(found.Items[0].Status.Healthy) != wanted {
		return errors.New("offramp has not seen the balancer's healthy targets")
	}
	return nil
}
