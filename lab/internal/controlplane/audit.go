package controlplane

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"time"
)

// auditPolicy takes the administrator too: beside simulated nodes, offramp only impersonates its ServiceAccount.
const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: None, namespaces: [default], resources: [{group: "", resources: [pods]}], verbs: [create]}
  - {level: Metadata, users: [` + admin + `, "system:serviceaccount:offramp:offramp"], verbs: [create, update, patch, delete, deletecollection]}
`

// Write is one of offramp's requests to change something.
type Write struct {
	Resource string
	At       time.Time
}

type auditEvent struct {
	UserAgent, RequestURI string
	ObjectRef             struct{ Resource, Subresource, Name string }
	StageTimestamp        time.Time
}

func (c *ControlPlane) audit() (events []auditEvent, err error) {
	log, err := os.ReadFile(c.box.LogPath("audit"))
	for line := range bytes.Lines(log) {
		// The last line may be half written.
		if event := (auditEvent{}); json.Unmarshal(line, &event) == nil {
			events = append(events, event)
		}
	}
	return events, err
}

// Writes leaves out the dry runs.
func (c *ControlPlane) Writes() (writes []Write, err error) {
	events, err := c.audit()
	for _, event := range events {
		if strings.HasPrefix(event.UserAgent, "offramp") && !strings.Contains(event.RequestURI, "dryRun=") {
			writes = append(writes, Write{event.ObjectRef.Resource, event.StageTimestamp})
		}
	}
	return writes, err
}

// Eviction is one that was asked for, by anyone with the administrator's rights.
type Eviction struct {
	Pod string
	At  time.Time
}

// Evictions has the refused ones too.
func (c *ControlPlane) Evictions() (evictions []Eviction, err error) {
	events, err := c.audit()
	for _, event := range events {
		if event.ObjectRef.Subresource == "eviction" {
			evictions = append(evictions, Eviction{event.ObjectRef.Name, event.StageTimestamp})
		}
	}
	return evictions, err
}

// Refusal describes the first of offramp's writes, dry or not, whose answer had a text. It is nil if there was none.
func (c *ControlPlane) Refusal(text string) error {
	log, _ := os.ReadFile(c.box.LogPath("audit"))
	for line := range bytes.Lines(log) {
		var event struct {
			UserAgent      string
			ResponseStatus struct{ Message string }
		}
		if bytes.Contains(line, []byte(text)) && json.Unmarshal(line, &event) == nil && strings.HasPrefix(event.UserAgent, "offramp") {
			return errors.New("the API server refused offramp: " + event.ResponseStatus.Message)
		}
	}
	return nil
}

// ObjectWrites counts those to Nodes and Pods.
func (c *ControlPlane) ObjectWrites() (n int, err error) {
	writes, err := c.Writes()
	for _, write := range writes {
		if write.Resource == "nodes" || write.Resource == "pods" {
			n++
		}
	}
	return n, err
}
