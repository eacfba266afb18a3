package realnode

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

// keepPodLogs links each container's log among the lab's own, as POD.RESTARTS.log, before the kubelet removes it.
func (p *Pool) keepPodLogs(ctx context.Context) {
	for sandbox.Sleep(ctx, 250*time.Millisecond) == nil {
		paths, _ := filepath.Glob(p.box.Path("nodes", "*", "log", "pods", "*_*_*", "*", "*.log"))
		for _, path := range paths {
			pod := strings.Split(filepath.Base(filepath.Dir(filepath.Dir(path))), "_")[1]
			_ = os.Link(path, p.box.LogPath(pod+"."+strings.TrimSuffix(filepath.Base(path), ".log")))
		}
	}
}
