// Package certs issues and rotates the webhooks' certificate. Only the authority
// is stored. Each replica signs its own certificate, so none waits for a volume.
package certs

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/offramp-dev/offramp/internal/settings"
)

const (
	// Polling needs rights to these three objects only, where a watch would need a list.
	pollInterval  = 5 * time.Second
	startInterval = 500 * time.Millisecond
	pollTimeout   = 10 * time.Second

	certKey, keyKey = "ca.crt", "ca.key"
)

// Keeper runs on every replica.
type Keeper struct {
	Settings *settings.Settings
	// Reader must not be a cache.
	Reader client.Reader
	Writer client.Writer
	// Rotated is told when an earlier authority has been dropped.
	Rotated func()

	rotation    rotation
	certificate atomic.Pointer[tls.Certificate]
}

// Certificate fails until the API server would accept it, which keeps the replica from being Ready.
func (k *Keeper) Certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if certificate := k.certificate.Load(); certificate != nil {
		return certificate, nil
	}
	return nil, errors.New("the webhooks' certificate is not issued yet")
}

// NeedLeaderElection is part of manager.LeaderElectionRunnable.
func (k *Keeper) NeedLeaderElection() bool { return false }

// Start runs until ctx ends. Whatever fails, the certificate in use stays.
func (k *Keeper) Start(ctx context.Context) error {
	for {
		pause := pollInterval
		switch err := k.poll(ctx); {
		case err != nil && !apierrors.IsConflict(err) && ctx.Err() == nil:
			log.FromContext(ctx).Error(err, "Cannot keep the webhooks' certificate up to date")
		case k.certificate.Load() == nil:
			pause = startInterval
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

func (k *Keeper) poll(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	// In this order, an authority that is read is never older than one in a bundle.
	configurations, err := k.configurations(ctx)
	if err != nil {
		return err
	}
	current, err := k.authority(ctx)
	if err != nil {
		return err
	}
	var bundles [][]byte
	for _, c := range configurations {
		for _, bundle := range bundlesOf(c) {
			bundles = append(bundles, *bundle)
		}
	}
	next, move := k.rotation.next(current.certPEM, bundles, time.Now())
	if move.serve {
		certificate, err := current.sign(fmt.Sprintf("%s.%s.svc", k.Settings.Webhooks.Name, k.Settings.Namespace))
		if err != nil {
			return fmt.Errorf("sign the certificate: %w", err)
		}
		k.certificate.Store(certificate)
	}
	k.rotation = next
	if err := k.inject(ctx, configurations, move.bundles); err != nil {
		return err
	}
	if move.retires {
		k.Rotated()
	}
	return nil
}

// configurations leaves out one that does not exist: it may be applied after the pods.
func (k *Keeper) configurations(ctx context.Context) (found []client.Object, err error) {
	for _, c := range []client.Object{
		&admissionv1.ValidatingWebhookConfiguration{}, &admissionv1.MutatingWebhookConfiguration{},
	} {
		switch err := k.Reader.Get(ctx, client.ObjectKey{Name: k.Settings.Webhooks.Name}, c); {
		case err == nil:
			found = append(found, c)
		case !apierrors.IsNotFound(err):
			return nil, fmt.Errorf("read the webhook configurations: %w", err)
		}
	}
	return found, nil
}

// authority replaces one that is missing, unreadable or old. Of two replicas that try, one gets a conflict.
func (k *Keeper) authority(ctx context.Context) (*authority, error) {
	s, secret := k.Settings.Webhooks, &corev1.Secret{}
	if err := k.Reader.Get(ctx, client.ObjectKey{Namespace: k.Settings.Namespace, Name: s.CertSecret},
		secret); err != nil {
		return nil, fmt.Errorf("read the Secret %s, which must exist even if empty: %w", s.CertSecret, err)
	}
	if stored, err := parseAuthority(secret.Data[certKey], secret.Data[keyKey]); err == nil &&
		stored.usable(time.Now(), s.CertLifetime) {
		return stored, nil
	}
	fresh, err := newAuthority(time.Now(), s.CertLifetime)
	if err != nil {
		return nil, fmt.Errorf("make a certificate authority: %w", err)
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	secret.Data[certKey], secret.Data[keyKey] = fresh.certPEM, fresh.keyPEM
	if err := k.Writer.Update(ctx, secret); err != nil {
		return nil, fmt.Errorf("store the certificate authority: %w", err)
	}
	return fresh, nil
}

func (k *Keeper) inject(ctx context.Context, configurations []client.Object, bundles [][]byte) error {
	for _, before := range configurations {
		after := before.DeepCopyObject().(client.Object)
		for _, bundle := range bundlesOf(after) {
			*bundle, bundles = bundles[0], bundles[1:]
		}
		if equality.Semantic.DeepEqual(before, after) {
			continue
		}
		if err := k.Writer.Patch(ctx, after, client.StrategicMergeFrom(before,
			client.MergeFromWithOptimisticLock{})); err != nil {
			return fmt.Errorf("set the caBundle of %s: %w", before.GetName(), err)
		}
	}
	return nil
}

func bundlesOf(configuration client.Object) (bundles []*[]byte) {
	switch c := configuration.(type) {
	case *admissionv1.ValidatingWebhookConfiguration:
		for i := range c.Webhooks {
			bundles = append(bundles, &c.Webhooks[i].ClientConfig.CABundle)
		}
	case *admissionv1.MutatingWebhookConfiguration:
		for i := range c.Webhooks {
			bundles = append(bundles, &c.Webhooks[i].ClientConfig.CABundle)
		}
	}
	return bundles
}
