package stage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/realnode"
)

const chart = "charts/offramp"

const labValues = `
clusterName: ` + ClusterName + `
settings:
  placeholder: {image: "` + realnode.PauseImage + `"}
  autoScaling: {hookName: ` + HookName + `}
`

// shortTimes shortens time as an operator could. Each settle is a second more than the stand-in's lag.
const shortTimes = `
settings:
  settle: {clb: 2s, nlb: 3s, alb: 3s}
  warmUp: 1s
  doctor: {interval: 10s}
  holds: {causeGrace: 2s}
  webhooks: {checkInterval: 1s}
  stopHook: {kubeProxyLag: 2s}
  aws: {pollInterval: 500ms, idleInterval: 2s}
  autoScaling: {pollInterval: 1s}
`

// release returns helm's arguments for the lab's release. The scenario's values come last.
func (st *Stage) release(values string) ([]string, error) {
	documents := []string{labValues, values}
	if !st.Scenario.RealTime {
		documents = append(documents, shortTimes)
	}
	o := &st.Scenario.Offramp
	// Only a scenario that asks for replicas gets a short lease, which a busy machine could lose.
	if o.Replicas > 1 && !o.DefaultLease {
		documents = append(documents, fmt.Sprintf("{replicaCount: %d, settings: {leaderElection: {leaseDuration: 6s}}}", o.Replicas))
	} else if o.Replicas > 0 {
		documents = append(documents, fmt.Sprint("replicaCount: ", o.Replicas))
	}
	if o.Mode != "" {
		documents = append(documents, "mode: "+o.Mode)
	}
	if o.Queue {
		documents = append(documents, fmt.Sprintf("settings: {queue: {url: %q}}", cloud.QueueURL))
	}
	// A real node has no metadata service, so its agent asks a closed port of the node.
	documents = append(documents, fmt.Sprintf("agent: {enabled: %t, extraEnv: [{name: AWS_EC2_METADATA_SERVICE_ENDPOINT, value: 'http://127.0.0.1:1'}]}", o.Agent))
	if st.Scenario.Group.NoHook {
		documents = append(documents, "settings: {autoScaling: {createHook: false}}")
	}
	own, err := yaml.Marshal(struct {
		Settings          yaml.Node `yaml:"settings,omitempty"`
		IngressNamespaces []string  `yaml:"ingressNamespaces,omitempty"`
	}{o.Settings, o.IngressNamespaces})
	if err != nil {
		return nil, err
	}
	args := []string{"offramp", chart, "--namespace", Namespace}
	for i, document := range append(documents, string(own)) {
		path, err := st.Box.Write(fmt.Sprintf("values-%d.yaml", i), []byte(document))
		if err != nil {
			return nil, err
		}
		args = append(args, "--values", path)
	}
	return args, nil
}

// rendering is the chart, as far as it can be used without running its pods.
type rendering struct {
	manifest string
	settings string
}

func (st *Stage) render(ctx context.Context, release []string) (r rendering, err error) {
	output, err := st.Helm(ctx, slices.Concat([]string{"template"}, release, []string{"--set", "crds.enabled=false"})...)
	if err != nil {
		return r, err
	}
	for decoder := yaml.NewDecoder(strings.NewReader(output)); ; {
		var document yaml.Node
		var object struct {
			Kind string
			Data struct {
				Settings string `yaml:"settings.yaml"`
			}
		}
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return r, nil
		} else if err = errors.Join(err, document.Decode(&object)); err != nil {
			return r, fmt.Errorf("read the rendered chart: %w", err)
		}
		r.settings += object.Data.Settings
		if !slices.Contains([]string{"", "Deployment", "Service", "PodDisruptionBudget"}, object.Kind) {
			text, err := yaml.Marshal(&document)
			if err != nil {
				return r, err
			}
			r.manifest += "---\n" + string(text)
		}
	}
}
