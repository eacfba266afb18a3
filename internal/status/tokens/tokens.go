// Package tokens asks the API server whether a bearer token may read offramp's state.
package tokens

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

const (
	// A verdict is kept for so long, and so a right that is taken away lasts as long.
	verdictLifetime = 10 * time.Second
	keptVerdicts    = 1024
	reviewTimeout   = 5 * time.Second
)

// Reviewer keeps no token, only its hash.
type Reviewer struct {
	kube     client.Writer
	verdicts *cache.LRUExpireCache
}

// NewReviewer returns one that has no verdict yet.
func NewReviewer(kube client.Writer) *Reviewer {
	return &Reviewer{kube, cache.NewLRUExpireCache(keptVerdicts)}
}

// Status is 200 if the token's user may list Departures, 403 if not, and 401 if it has none.
func (r *Reviewer) Status(ctx context.Context, token string) (int, error) {
	if token == "" {
		return http.StatusUnauthorized, nil
	}
	key := sha256.Sum256([]byte(token))
	if status, known := r.verdicts.Get(key); known {
		return status.(int), nil
	}
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	status, err := r.review(ctx, token)
	if err == nil {
		r.verdicts.Add(key, status, verdictLifetime)
	}
	return status, err
}

func (r *Reviewer) review(ctx context.Context, token string) (int, error) {
	who := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
	if err := r.kube.Create(ctx, who); err != nil {
		return 0, fmt.Errorf("review a token: %w", err)
	}
	if !who.Status.Authenticated {
		return http.StatusUnauthorized, nil
	}
	user := who.Status.User
	may := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: "list", Group: v1alpha1.GroupVersion.Group, Resource: "departures",
		},
	}}
	for key, values := range user.Extra {
		may.Spec.Extra[key] = authorizationv1.ExtraValue(values)
	}
	if err := r.kube.Create(ctx, may); err != nil {
		return 0, fmt.Errorf("review a user's rights: %w", err)
	}
	if !may.Status.Allowed {
		return http.StatusForbidden, nil
	}
	return http.StatusOK, nil
}
