package stage

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
)

// labSettings shortens time as an operator could. Each settle is a second more than the stand-in's lag.
const labSettings = `
apiVersion: offramp.dev/v1alpha1
kind: Settings
namespace: ` + Namespace + `
settle: {clb: 2s, nlb: 3s, alb: 3s}
holds: {causeGrace: 2s}
webhooks: {listen: %q}
stopHook: {listen: %q, url: %q, kubeProxyLag: 2s}
aws: {pollInterval: 500ms, idleInterval: 2s}
autoScaling: {hookName: ` + HookName + `, pollInterval: 1s}
leaderElection: {leaseDuration: %s}
`

func (o *Offramp) settingsFile(r *replica) ([]byte, error) {
	// A short lease hastens a takeover, but is lost on a busy machine sooner.
	lease := "15s"
	if len(o.replicas) > 1 {
		lease = "6s"
	}
	var document yaml.Node
	text := fmt.Sprintf(labSettings, r.addresses[webhookPort], r.addresses[stopHookPort], o.StopHookURL(), lease)
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return nil, err
	}
	overlay(document.Content[0], &o.stage.Scenario.Offramp.Settings)
	return yaml.Marshal(&document)
}

func overlay(base, top *yaml.Node) {
	for pair := range slices.Chunk(top.Content, 2) {
		switch value := valueOf(base, pair[0].Value); {
		case value == nil:
			base.Content = append(base.Content, pair...)
		case value.Kind == yaml.MappingNode:
			overlay(value, pair[1])
		default:
			*value = *pair[1]
		}
	}
}

func valueOf(mapping *yaml.Node, key string) *yaml.Node {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if pair[0].Value == key {
			return pair[1]
		}
	}
	return nil
}
