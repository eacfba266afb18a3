// Package cloud stands in for AWS: Classic, Network and Application Load
// Balancers, Auto Scaling, SQS and the part of EC2 that they need, in up to three zones.
//
// The real SDK talks to it over HTTP on loopback, and its balancers carry real
// TCP. The Go methods play everyone else in the account: they are neither
// counted nor throttled, and are safe for concurrent use.
package cloud

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"
)

// The one account that the stand-in knows. Zone and Subnet are the first of each.
const (
	Region          = "us-east-1"
	Zone            = Region + "a"
	VPC             = "vpc-0a1b2c3d4e5f60718"
	Subnet          = "subnet-0a1b2c3d4e5f60718"
	AccessKeyID     = "LABACCESSKEY"
	SecretAccessKey = "lab-secret"

	// OwnerAccessKeyID is for whatever creates the balancers. It shares the throttle, but no policy,
	// stall, failure or small page applies to it, and its calls are not counted.
	OwnerAccessKeyID = "LABOWNERKEY"

	accountID = "123456789012"

	balancingARN = "arn:aws:elasticloadbalancing:" + Region + ":" + accountID + ":"
)

const tick = 20 * time.Millisecond

// Tags are the tags of a resource.
type Tags map[string]string

// Cloud is one account in one Region.
type Cloud struct {
	options  Options
	endpoint string
	server   *http.Server
	ctx      context.Context // ends at Close
	cancel   context.CancelFunc
	workers  sync.WaitGroup

	// mu guards everything below, and everything reachable from it.
	mu        sync.Mutex
	now       time.Time // read once per lock, so that one step sees one time
	instances map[string]*instance
	classic   map[string]*Balancer
	network   map[string]*Balancer // NLBs and ALBs
	groups    map[string]*Group
	// queue is nil until it is created.
	queue *queue
	// unattached are the target groups that no listener forwards to.
	unattached     []*pool
	securityGroups map[string]*securityGroup
	// newGroupDelay is the deregistration delay of a target group that is created on its own.
	newGroupDelay time.Duration
	// shifted is the zone that traffic has been shifted away from, since shiftedAt.
	shifted   string
	shiftedAt time.Time

	buckets  map[version]buckets
	calls    map[string]int
	writes   map[string]int // by Classic name or target group ARN
	stalls   []*Stall
	failures []*failure
	policy   *policy
	denied   error
	events   []string

	history []Call
	outage  Outage
	// renewedAt is when credentials that expired at a write work again.
	renewedAt time.Time
	// pastReplies is kept, by query, while reads are stale.
	pastReplies map[string][]pastReply
}

// Start serves the AWS APIs on a loopback port until Close.
func Start(options Options) (*Cloud, error) {
	if options.Zones < 0 || options.Zones > MaxZones {
		return nil, fmt.Errorf("start the AWS stand-in: it has at most %d zones", MaxZones)
	}
	if err := (&pool{settings: usualSettings}).setAttributes(options.GroupAttributes); err != nil {
		return nil, fmt.Errorf("start the AWS stand-in: the attributes of its target groups: %w", err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	listener, err := listenOnLoopback(ctx)
	if err != nil {
		cancel()
		return nil, fmt.Errorf("start the AWS stand-in: %w", err)
	}
	c := &Cloud{
		options:   options.withDefaults(),
		endpoint:  "http://" + listener.Addr().String(),
		ctx:       ctx,
		cancel:    cancel,
		instances: map[string]*instance{},
		classic:   map[string]*Balancer{},
		network:   map[string]*Balancer{},
		groups:    map[string]*Group{},
		buckets:   newBuckets(options.Unverified),
		calls:     map[string]int{},
		writes:    map[string]int{},

		securityGroups: map[string]*securityGroup{},
		newGroupDelay:  defaultDrainingTime,
	}
	c.server = &http.Server{Handler: http.HandlerFunc(c.serve), ReadHeaderTimeout: time.Minute}
	c.workers.Go(func() { _ = c.server.Serve(listener) })
	c.workers.Go(c.keepTime)
	return c, nil
}

// Close ends every call, listener, connection and health check, and waits for them.
func (c *Cloud) Close() {
	c.mu.Lock()
	c.cancel()
	for _, b := range c.balancers() {
		b.shutDown()
	}
	c.mu.Unlock()
	_ = c.server.Close()
	c.workers.Wait()
}

// Endpoint is the URL of every API.
func (c *Cloud) Endpoint() string { return c.endpoint }

// Env holds the variables that point a process's SDK here and nowhere else.
func (c *Cloud) Env() []string { return c.env(AccessKeyID) }

// OwnerEnv is Env with OwnerAccessKeyID.
func (c *Cloud) OwnerEnv() []string { return c.env(OwnerAccessKeyID) }

func (c *Cloud) env(accessKeyID string) []string {
	return []string{
		"AWS_ENDPOINT_URL=" + c.endpoint,
		"AWS_REGION=" + Region,
		"AWS_ACCESS_KEY_ID=" + accessKeyID,
		"AWS_SECRET_ACCESS_KEY=" + SecretAccessKey,
		"AWS_EC2_METADATA_DISABLED=true",
		"AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
	}
}

// Calls counts the wire calls so far, refused ones included and the owner's left out.
func (c *Cloud) Calls() int {
	total := 0
	for _, n := range c.CallsByAction() {
		total += n
	}
	return total
}

// CallsByAction splits Calls by action name. The two balancer APIs share some names.
func (c *Cloud) CallsByAction() map[string]int {
	defer c.lock()()
	return maps.Clone(c.calls)
}

// lock takes the lock and applies whatever has fallen due.
func (c *Cloud) lock() (unlock func()) {
	c.mu.Lock()
	c.now = c.options.clock()
	if c.ctx.Err() == nil {
		c.reclaimDue()
		for _, g := range c.groups {
			g.advance()
		}
		for _, b := range c.balancers() {
			for _, p := range b.pools {
				p.advance()
			}
		}
		for _, p := range c.unattached {
			p.advance()
		}
	}
	return c.mu.Unlock
}

// keepTime moves the cloud on while nobody is asking, and delivers events.
func (c *Cloud) keepTime() {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for open := true; open; {
		select {
		case <-ticker.C:
		case <-c.ctx.Done():
			open = false
		}
		unlock := c.lock()
		events := c.events
		c.events = nil
		unlock()
		for _, sentence := range events {
			c.options.OnEvent(sentence)
		}
	}
}

func (c *Cloud) announce(sentence string) { c.events = append(c.events, sentence) }

func (c *Cloud) balancers() []*Balancer {
	return slices.AppendSeq(slices.Collect(maps.Values(c.classic)), maps.Values(c.network))
}

func listenOnLoopback(ctx context.Context) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
}

func randomHex(digits int) string {
	raw := make([]byte, digits/2)
	_, _ = rand.Read(raw) // never fails
	return hex.EncodeToString(raw)
}

func sortedByKey[V any](m map[string]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}
