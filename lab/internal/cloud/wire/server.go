// Package wire serves AWS's APIs over a model of an account: their protocols and refusals, IAM, throttling, and the
// faults that a test can ask for.
package wire

import (
	"context"
	"maps"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/offramp-dev/offramp/lab/internal/cloud/iam"
	"github.com/offramp-dev/offramp/lab/internal/cloud/model"
)

// The one pair of keys that is counted and judged.
const (
	AccessKeyID     = "LABACCESSKEY"
	SecretAccessKey = "lab-secret"

	// OwnerAccessKeyID is for whatever creates the balancers. It shares the throttle, but no policy,
	// stall, failure or small page applies to it, and its calls are not counted.
	OwnerAccessKeyID = "LABOWNERKEY"
)

// tick is how often a wait looks again.
const tick = 20 * time.Millisecond

// Server serves one account on a loopback port.
type Server struct {
	cloud    *model.Cloud
	options  model.Options
	endpoint string
	server   *http.Server

	// mu guards everything below, and has the calls take effect one at a time.
	mu       sync.Mutex
	now      time.Time // read once per lock
	buckets  map[version]buckets
	calls    map[string]int
	history  []Call
	stalls   []*Stall
	failures []*failure
	policy   *iam.Policy
	denied   error
	outage   Outage
	// renewedAt is when credentials that expired at a write work again.
	renewedAt time.Time
	// pastReplies is kept, by query, while reads are stale.
	pastReplies map[string][]pastReply
}

// Serve answers until Close.
func Serve(cloud *model.Cloud) (*Server, error) {
	listener, err := model.ListenOnLoopback(context.Background())
	if err != nil {
		return nil, err
	}
	s := &Server{
		cloud: cloud, options: cloud.Options(), endpoint: "http://" + listener.Addr().String(),
		buckets: newBuckets(cloud.Options().Unverified), calls: map[string]int{},
	}
	s.server = &http.Server{Handler: http.HandlerFunc(s.serve), ReadHeaderTimeout: time.Minute}
	go func() { _ = s.server.Serve(listener) }()
	return s, nil
}

// Shutdown takes no more calls, and waits for those under way.
func (s *Server) Shutdown(ctx context.Context) error { return s.server.Shutdown(ctx) }

// Close ends every call.
func (s *Server) Close() { _ = s.server.Close() }

// Endpoint is the URL of every API.
func (s *Server) Endpoint() string { return s.endpoint }

// Env holds the variables that point a process's SDK here and nowhere else.
func (s *Server) Env() []string { return s.env(AccessKeyID) }

// OwnerEnv is Env with OwnerAccessKeyID.
func (s *Server) OwnerEnv() []string { return s.env(OwnerAccessKeyID) }

func (s *Server) env(accessKeyID string) []string {
	return []string{
		"AWS_ENDPOINT_URL=" + s.endpoint,
		"AWS_REGION=" + model.Region,
		"AWS_ACCESS_KEY_ID=" + accessKeyID,
		"AWS_SECRET_ACCESS_KEY=" + SecretAccessKey,
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
}

// Calls counts the wire calls so far, refused ones included and the owner's left out.
func (s *Server) Calls() int {
	total := 0
	for _, n := range s.CallsByAction() {
		total += n
	}
	return total
}

// CallsByAction splits Calls by action name. The two balancer APIs share some names.
func (s *Server) CallsByAction() map[string]int {
	defer s.lock()()
	return maps.Clone(s.calls)
}

func (s *Server) lock() (unlock func()) {
	s.mu.Lock()
	s.now = s.options.Clock()
	return s.mu.Unlock
}
