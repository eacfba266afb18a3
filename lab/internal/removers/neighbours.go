package removers

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

// Neighbours are the removers whose originals the lab can run too. Each call returns when its work is done.
type Neighbours interface {
	Karpenter(ctx context.Context, d Disruption) error
	// Argo rolls out the template of a Rollout in the namespace default.
	Argo(ctx context.Context, rollout string) error
	// Deschedule asks for the pods once in each round.
	Deschedule(ctx context.Context, pods []corev1.Pod, round time.Duration) error
}

// Start readies those that the scenario's steps need, of the kind that the stage wants. They run until ctx ends.
func Start(ctx context.Context, st *stage.Stage) (Neighbours, error) {
	uses := func(is func(scenario.Step) bool) bool { return scenario.AnyStep(st.Scenario.Steps, is) }
	karpenter := uses(func(s scenario.Step) bool { return s.Karpenter != "" })
	argo := uses(func(s scenario.Step) bool { return s.Argo != "" })
	r := Removers{st}
	var errs []error
	if st.RemoverKind == stage.Imitated {
		if argo {
			errs = append(errs, r.define(ctx, rolloutKind, "Namespaced"))
		}
		if uses(func(s scenario.Step) bool { return s.Karpenter != "" && s.Limit > 0 }) {
			errs = append(errs, r.define(ctx, nodeClaimKind, "Cluster"))
		}
		return r, errors.Join(errs...)
	}
	o := &originals{Removers: r}
	if karpenter {
		errs = append(errs, o.startKarpenter(ctx))
	}
	if argo {
		errs = append(errs, o.startArgo(ctx))
	}
	if uses(func(s scenario.Step) bool { return s.Every != 0 }) {
		var err error
		o.descheduler, err = binaries.Descheduler(ctx, st.Say)
		errs = append(errs, err)
	}
	return o, errors.Join(errs...)
}

// originals are the programs themselves.
type originals struct {
	Removers
	karpenter, argo *sandbox.Process
	instances       *instances
	descheduler     binaries.Controller
}

// longest bounds a wait that its step bounds more closely.
const longest = time.Hour

// run starts a program that knows of this lab and nothing else.
func (o *originals) run(ctx context.Context, name string, c binaries.Controller, env []string, args ...string) (*sandbox.Process, error) {
	o.Tell("Starting %s.", name)
	cmd := o.Box.Command(ctx, c.Program, args...)
	cmd.Env = append(o.Env(), env...)
	return o.Box.Start(name, cmd)
}

func (o *originals) install(ctx context.Context, c binaries.Controller) error {
	if _, err := o.Kubectl(ctx, "create", "--filename", c.Definitions); err != nil {
		return err
	}
	_, err := o.Kubectl(ctx, "wait", "--for", "condition=Established", "--filename", c.Definitions)
	return err
}

// kind is of a custom resource.
type kind struct{ group, version, name, plural string }

func (k kind) object(namespace, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(schema.GroupVersionKind{Group: k.group, Version: k.version, Kind: k.name})
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}

// read fills a struct that has the fields of interest.
func read[T any](ctx context.Context, kube client.Reader, object *unstructured.Unstructured) (fields T, err error) {
	if err = kube.Get(ctx, client.ObjectKeyFromObject(object), object); err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &fields)
	}
	return fields, err
}

const definition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: %[4]s.%[1]s
spec:
  group: %[1]s
  scope: %[5]s
  names: {kind: %[3]s, plural: %[4]s}
  versions: [{name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

// define gives an imitation a CRD that takes anything.
func (r Removers) define(ctx context.Context, k kind, scope string) error {
	if err := r.Apply(ctx, fmt.Sprintf(definition, k.group, k.version, k.name, k.plural, scope)); err != nil {
		return err
	}
	return sandbox.Eventually(ctx, time.Minute, func(ctx context.Context) error {
		_, err := r.Kubectl(ctx, "get", k.plural+"."+k.group)
		return err
	})
}
