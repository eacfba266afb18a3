// Package corrections keeps the record of what offramp has changed on balancers, and makes and undoes those changes.
package corrections

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/correct"
)

const recordsKey = "corrections.json"

// Ledger is the ConfigMap with the records. They are not kept on the Service, where any write has the cloud
// controller set the whole balancer up again, and whoever owns the Service could forge one.
type Ledger struct {
	writer client.Writer
	stored corev1.ConfigMap
	// records are by the balancer's id.
	records map[string]correct.Record
}

// Open reads the ledger of a namespace. One that does not exist is empty.
func Open(ctx context.Context, uncached client.Reader, writer client.Writer, namespace string) (*Ledger, error) {
	var found corev1.ConfigMapList
	if err := uncached.List(ctx, &found, client.InNamespace(namespace),
		client.MatchingFields{"metadata.name": v1alpha1.CorrectionsName}); err != nil {
		return nil, fmt.Errorf("read ConfigMap %s: %w", v1alpha1.CorrectionsName, err)
	}
	l := &Ledger{writer: writer, records: map[string]correct.Record{}}
	if len(found.Items) == 0 {
		l.stored.ObjectMeta = metav1.ObjectMeta{Namespace: namespace, Name: v1alpha1.CorrectionsName}
		return l, nil
	}
	l.stored = found.Items[0]
	var records []correct.Record
	if err := json.Unmarshal([]byte(l.stored.Data[recordsKey]), &records); err != nil {
		return nil, fmt.Errorf("ConfigMap %s/%s is not as offramp wrote it (%w); undo what it lists by hand, and delete it",
			l.stored.Namespace, l.stored.Name, err)
	}
	for _, r := range records {
		l.records[r.Balancer.ID] = r
	}
	return l, nil
}

// Record returns a balancer's, or nil.
func (l *Ledger) Record(id string) *correct.Record {
	if r, ok := l.records[id]; ok {
		return &r
	}
	return nil
}

// Records returns them all, by id.
func (l *Ledger) Records() []correct.Record { return sorted(l.records) }

func sorted(records map[string]correct.Record) (all []correct.Record) {
	for _, id := range slices.Sorted(maps.Keys(records)) {
		all = append(all, records[id])
	}
	return all
}

func (l *Ledger) put(ctx context.Context, r correct.Record) error {
	records := maps.Clone(l.records)
	records[r.Balancer.ID] = r
	return l.store(ctx, records)
}

func (l *Ledger) forget(ctx context.Context, id string) error {
	records := maps.Clone(l.records)
	delete(records, id)
	return l.store(ctx, records)
}

// store fails if anyone else has written since Open. It leaves no empty ledger behind.
func (l *Ledger) store(ctx context.Context, records map[string]correct.Record) error {
	text, err := json.MarshalIndent(sorted(records), "", " ")
	next := l.stored.DeepCopy()
	next.Data = map[string]string{recordsKey: string(text)}
	switch {
	case err != nil:
	case len(records) == 0:
		err = client.IgnoreNotFound(l.writer.Delete(ctx, next, client.Preconditions{ResourceVersion: &next.ResourceVersion}))
		next.ObjectMeta = metav1.ObjectMeta{Namespace: next.Namespace, Name: next.Name}
	case next.ResourceVersion == "":
		err = l.writer.Create(ctx, next)
	default:
		err = l.writer.Update(ctx, next)
	}
	if err != nil {
		return fmt.Errorf("store ConfigMap %s: %w", v1alpha1.CorrectionsName, err)
	}
	l.stored, l.records = *next, records
	return nil
}
