package cleanup

import (
	"context"
	"errors"
	"fmt"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/kube/corrections"
)

// undoCorrections needs AWS only for a target group.
func (c *Cleanup) undoCorrections(ctx context.Context) error {
	ledger, err := corrections.Open(ctx, c.Kube, c.Kube, c.Settings.Namespace)
	if err != nil {
		return err
	}
	corrector := corrections.Corrector{Ledger: ledger, Uncached: c.Kube}
	var faults []error
	for _, r := range ledger.Records() {
		if r.Balancer.Kind != v1alpha1.KindCLB && corrector.AWS == nil {
			balancers, err := c.balancerClient(ctx)
			if err != nil {
				return err
			}
			corrector.AWS = balancers
		}
		exists := true
		if err := c.inAWS(func() (err error) { exists, err = corrector.Undo(ctx, r); return err }); err != nil {
			faults = append(faults, fmt.Errorf("cannot undo the correction of %s: %w; run this again with the rights that "+
				"offramp iam-policy prints, or keep the correction by deleting ConfigMap %s",
				r.Balancer.ID, err, v1alpha1.CorrectionsName))
		} else if exists {
			c.did("Undid", "undo", "the correction of the %s of %s/%s.", r.Balancer.Kind, r.Service.Namespace, r.Service.Name)
		}
	}
	return errors.Join(faults...)
}
