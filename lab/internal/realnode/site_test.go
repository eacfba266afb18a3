package realnode

import (
	"strings"
	"testing"
)

func TestTheLabsCgroupsAreBelowOurOwn(t *testing.T) {
	list, err := listHierarchies("3:name=systemd:/\n2:memory:/limited\n0::/\n", "lab")
	if want := "systemd none,name=systemd /sys/fs/cgroup/systemd/lab\nmemory memory /sys/fs/cgroup/memory/limited/lab\n"; list != want || err != nil {
		t.Errorf("got %q (%v), want %q", list, err, want)
	}
	if _, err := listHierarchies("0::/user.slice\n", "lab"); err == nil || !strings.Contains(err.Error(), "cgroup v1") {
		t.Errorf("a machine with only cgroup v2 gives %v", err)
	}
}
