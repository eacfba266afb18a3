package cloud

import (
	"testing"
	"time"
)

func TestExpiredCredentialsChangeNothing(t *testing.T) {
	w := newWorld(t, Options{})
	b := w.networkWeb(NetworkSpec{})
	target := targets(w.fill(b, 1)[0].id)
	w.SetOutage(ExpiredToken)
	equal(t, "ExpiredToken", w.targetHealth(b, target))
	equal(t, "ExpiredToken", w.removeTargets(b, target))
	equal(t, "ExpiredToken", code(w.scaling.DescribeAutoScalingGroups(t.Context(), nil)))

	w.SetOutage(ExpiresAtWrite)
	equal(t, "healthy", w.targetHealth(b, target))
	equal(t, "ExpiredToken", w.removeTargets(b, target))
	w.pass(time.Second)
	equal(t, "ExpiredToken", w.targetHealth(b, target))
	w.pass(time.Second)
	equal(t, "healthy", w.targetHealth(b, target))
	equal(t, "", w.removeTargets(b, target))
}
