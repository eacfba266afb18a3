package stage

import (
	"bytes"
	"context"
	"fmt"
)

// enforcePolicy gives offramp's access key exactly what the binary asks for under those settings.
func (st *Stage) enforcePolicy(ctx context.Context, binary, settingsPath string) error {
	cmd := st.Box.Command(ctx, binary, "iam-policy", "--config", settingsPath, "--cluster-name", ClusterName)
	cmd.Env = st.Cloud.Env()
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	policy, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("offramp iam-policy: %w: %s", err, bytes.TrimSpace(complaint.Bytes()))
	}
	return st.Cloud.Enforce(policy)
}
