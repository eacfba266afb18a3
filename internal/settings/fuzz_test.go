package settings

import (
	"slices"
	"testing"

	"github.com/offramp-dev/offramp/api/v1alpha1"
)

func FuzzAnnotations(f *testing.F) {
	for _, seed := range []string{"90s", " 75 % ", "Quiet", "shell", "-1s", "65536", "9223372036854775807h", "\xff", ""} {
		f.Add(seed)
	}
	s := Default()
	f.Fuzz(func(t *testing.T, value string) {
		o, _ := s.Overrides(map[string]string{v1alpha1.SettleAnnotation: value, v1alpha1.FloorAnnotation: value, v1alpha1.ReleaseAtAnnotation: value})
		if o.Settle != nil && (*o.Settle < s.ServiceLimits.MinSettle || *o.Settle > s.ServiceLimits.MaxSettle) || o.Floor.Of(10) < 1 || o.Floor.Percent > 100 || !slices.Contains([]Point{"", Quiet, Drained}, o.ReleaseAt) {
			t.Errorf("%q gives %+v", value, o)
		}
		proxy, _ := s.Proxy(map[string]string{v1alpha1.ProtectLabel: value}, map[string]string{v1alpha1.StopHookAnnotation: value})
		if !slices.Contains([]HookKind{HookShell, HookSleep, HookNone}, proxy.Hook) || proxy.Protected != (value == "true") {
			t.Errorf("%q gives %+v", value, proxy)
		}
	})
}
