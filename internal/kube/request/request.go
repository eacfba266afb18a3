// Package request opens Departures, and adds and withdraws their causes.
package request

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

const (
	subjectIndex = "subject"
	// maxTries bounds the names and the write conflicts that one request gets through.
	maxTries = 50
)

// Subject is a node or a pod, with the key that its Departures are named by.
type Subject struct {
	v1alpha1.Subject
	key string
}

// Node returns the subject for a node that is an EC2 instance.
func Node(name string, uid types.UID, instanceID string) Subject {
	return Subject{v1alpha1.Subject{Kind: v1alpha1.SubjectNode, Name: name, UID: uid}, instanceID}
}

// Pod returns the subject for a pod. The start of its UID tells it from the earlier pods of a StatefulSet.
func Pod(pod *corev1.Pod) Subject {
	return Subject{v1alpha1.Subject{Kind: v1alpha1.SubjectPod, Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		fmt.Sprintf("%s.%s-%.4s", pod.Namespace, strings.TrimRight(fmt.Sprintf("%.160s", pod.Name), ".-"), pod.UID)}
}

// Writer takes requests. Any number of them, on any replica, may write at once.
type Writer struct {
	cached   client.Client
	uncached client.Reader
	indexed  bool
}

// NewWriter adds the index that it needs to the cache.
func NewWriter(
	ctx context.Context, cached client.Client, uncached client.Reader, indexer client.FieldIndexer,
) (*Writer, error) {
	err := indexer.IndexField(ctx, &v1alpha1.Departure{}, subjectIndex, func(o client.Object) []string {
		return []string{string(o.(*v1alpha1.Departure).Spec.Subject.UID)}
	})
	return &Writer{cached, uncached, true}, err
}

// NewDirectDesk is for a command, which has no cache.
func NewDirectDesk(kube client.Client) *Writer { return &Writer{cached: kube, uncached: kube} }

func (k *Writer) all(ctx context.Context, subject types.UID) ([]v1alpha1.Departure, error) {
	var list v1alpha1.DepartureList
	var options []client.ListOption
	if k.indexed {
		options = append(options, client.MatchingFields{subjectIndex: string(subject)})
	}
	if err := k.cached.List(ctx, &list, options...); err != nil {
		return nil, fmt.Errorf("list the departures of %s: %w", subject, err)
	}
	list.Items = slices.DeleteFunc(list.Items, func(d v1alpha1.Departure) bool { return d.Spec.Subject.UID != subject })
	slices.SortFunc(list.Items, func(a, b v1alpha1.Departure) int { return strings.Compare(a.Name, b.Name) })
	return list.Items, nil
}

// Open returns a subject's open departures, from the cache.
func (k *Writer) Open(ctx context.Context, subject types.UID) ([]v1alpha1.Departure, error) {
	all, err := k.all(ctx, subject)
	return slices.DeleteFunc(all, func(d v1alpha1.Departure) bool { return !d.Open() }), err
}

// With returns the subject's open departure that has a cause, from the cache, or nil.
func (k *Writer) With(ctx context.Context, subject types.UID, cause v1alpha1.CauseType) (*v1alpha1.Departure, error) {
	open, err := k.Open(ctx, subject)
	if i := slices.IndexFunc(open, func(d v1alpha1.Departure) bool { return d.Cause(cause) != nil }); i >= 0 {
		return &open[i], nil
	}
	return nil, err
}

// Add gives the subject's open departure a cause, and opens one if need be. A
// cause that is already there keeps its times, so asking again moves no ceiling.
func (k *Writer) Add(ctx context.Context, subject Subject, cause v1alpha1.Cause) (*v1alpha1.Departure, error) {
	return k.write(ctx, subject, cause, false)
}

// Renew is Add for a cause that has come about anew. Its write makes a
// withdrawal that was decided just before it fail.
func (k *Writer) Renew(ctx context.Context, subject Subject, cause v1alpha1.Cause) (*v1alpha1.Departure, error) {
	return k.write(ctx, subject, cause, true)
}

func (k *Writer) write(
	ctx context.Context, subject Subject, cause v1alpha1.Cause, renew bool,
) (*v1alpha1.Departure, error) {
	known, err := k.all(ctx, subject.UID)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(known, func(d v1alpha1.Departure) bool { return sawThrough(&d, cause) }); i >= 0 {
		return &known[i], nil
	}
	name, sequence := firstName(subject.key, known)
	for range maxTries {
		d := &v1alpha1.Departure{}
		err = k.uncached.Get(ctx, client.ObjectKey{Name: name}, d)
		switch {
		case apierrors.IsNotFound(err):
			d.ObjectMeta = metav1.ObjectMeta{Name: name, Finalizers: []string{v1alpha1.Finalizer}}
			d.Spec = v1alpha1.DepartureSpec{Subject: subject.Subject, Causes: []v1alpha1.Cause{cause}}
			err = k.cached.Create(ctx, labelled(d, cause))
		case err != nil, d.Spec.Subject.UID == subject.UID && sawThrough(d, cause):
		case !d.Open() || d.Spec.Subject.UID != subject.UID:
			sequence++
			name, err = numbered(subject.key, sequence), fmt.Errorf("%s is taken", name)
			continue
		case d.Cause(cause.Type) == nil:
			d.Spec.Causes = append(d.Spec.Causes, cause)
			err = k.cached.Update(ctx, labelled(d, cause))
		case cause.GraceSeconds > 0 && d.Cause(cause.Type).GraceSeconds == 0:
			d.Cause(cause.Type).GraceSeconds = cause.GraceSeconds
			err = k.cached.Update(ctx, d)
		case renew:
			*d.Cause(cause.Type) = cause
			err = k.cached.Update(ctx, d)
		}
		if err == nil {
			return d, nil
		}
		if !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) {
			break
		}
	}
	return nil, fmt.Errorf("record the %s of %s %s: %w", cause.Type, subject.Kind, subject.Name, err)
}

// sawThrough reports whether a departure has followed a termination to its end. A pod that stops at once can be gone
// before its termination is recorded, and a second departure would then call it unprotected.
func sawThrough(d *v1alpha1.Departure, cause v1alpha1.Cause) bool {
	return cause.Type == v1alpha1.CauseTermination && d.Status.Phase == v1alpha1.PhaseDone &&
		d.Status.FinishedAt != nil && !d.Status.FinishedAt.Time.Before(cause.Since.Time)
}

// labelled lets the gate list one rollout's departures.
func labelled(d *v1alpha1.Departure, cause v1alpha1.Cause) *v1alpha1.Departure {
	if cause.Controller != "" {
		metav1.SetMetaDataLabel(&d.ObjectMeta, v1alpha1.ControllerLabel, string(cause.Controller))
	}
	return d
}

// firstName prefers an open departure, which a person may have named. Otherwise
// it takes the next number, so that two writers meet on one name.
func firstName(key string, known []v1alpha1.Departure) (name string, sequence int) {
	for _, d := range known {
		if number, err := strconv.Atoi(strings.TrimPrefix(d.Name, key+"-")); err == nil && d.Name == numbered(key, number) {
			sequence = max(sequence, number)
		}
		if d.Open() && name == "" {
			name = d.Name
		}
	}
	if name == "" {
		return numbered(key, sequence+1), sequence + 1
	}
	return name, sequence
}

func numbered(key string, sequence int) string { return key + "-" + strconv.Itoa(sequence) }

// Withdraw removes causes. It fails with a conflict if the departure has changed since it was read.
func (k *Writer) Withdraw(ctx context.Context, d *v1alpha1.Departure, causes ...v1alpha1.CauseType) error {
	kept := slices.DeleteFunc(slices.Clone(d.Spec.Causes), func(c v1alpha1.Cause) bool {
		return slices.Contains(causes, c.Type)
	})
	if len(kept) == len(d.Spec.Causes) {
		return nil
	}
	d.Spec.Causes = kept
	if err := client.IgnoreNotFound(k.cached.Update(ctx, d)); err != nil {
		return fmt.Errorf("withdraw causes of %s: %w", d.Name, err)
	}
	return nil
}
