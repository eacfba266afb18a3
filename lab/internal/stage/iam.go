package stage

import (
	"bytes"
	"context"
	"fmt"

	"github.com/offramp-dev/offramp/lab/internal/binaries"
)

// enforcePolicy gives offramp's access key exactly what the binary asks for under those settings.
func (st *Stage) enforcePolicy(ctx context.Context, settings string) error {
	binary, err := binaries.Offramp(ctx, st.Say)
	if err != nil {
		return err
	}
	path, err := st.Box.Write("settings.yaml", []byte(settings))
	if err != nil {
		return err
	}
	cmd := st.Box.Command(ctx, binary, "iam-policy", "--config", path)
	cmd.Env = st.Cloud.Env()
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	policy, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("offramp iam-policy: %w: %s", err, bytes.TrimSpace(complaint.Bytes()))
	}
	return st.Cloud.Enforce(policy)
}
