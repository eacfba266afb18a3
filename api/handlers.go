package api

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/status/view"
)

const (
	maxWaiting   = 64
	longestWait  = 15 * time.Minute
	waitInterval = 500 * time.Millisecond
)

type handlers struct {
	source
	// waiting has a slot for each request that blocks.
	waiting chan struct{}
	// previewing has one for each preview, since those take the CPU that the holds need.
	previewing chan struct{}
}

func newHandlers(from source) handlers {
	return handlers{from, make(chan struct{}, maxWaiting), make(chan struct{}, maxPreviews)}
}

type reply[T fmt.Stringer] struct{ Body T }

func (h handlers) getStatus(ctx context.Context, _ *struct{}) (*reply[view.Status], error) {
	s, err := h.Snapshot(ctx)
	if err != nil {
		return nil, unavailable(err)
	}
	return &reply[view.Status]{s.Status()}, nil
}

func (h handlers) listFindings(ctx context.Context, _ *struct{}) (*reply[view.Findings], error) {
	s, err := h.Snapshot(ctx)
	if err != nil {
		return nil, unavailable(err)
	}
	if running := s.Report.Settings; running != nil && !running.Doctor.Enabled {
		return nil, huma.Error404NotFound("doctor.enabled is off; run offramp doctor.")
	}
	return &reply[view.Findings]{view.Findings{Findings: append([]view.Finding{}, s.Report.Findings...)}}, nil
}

func (h handlers) getCoverage(ctx context.Context, _ *struct{}) (*reply[view.Coverage], error) {
	s, err := h.Snapshot(ctx)
	if err != nil {
		return nil, unavailable(err)
	}
	return &reply[view.Coverage]{s.Coverage()}, nil
}

type summaryList struct {
	Items []view.Summary `json:"items" nullable:"false" doc:"Newest first."`
}

func (l summaryList) String() string { return view.SummaryTable(l.Items) }

func (h handlers) listSummaries(ctx context.Context, request *Chosen) (*reply[summaryList], error) {
	s, filter, err := h.choose(ctx, *request)
	if err != nil {
		return nil, err
	}
	others := func(summary view.Summary) bool { return !filter.TakesSummary(summary) }
	return &reply[summaryList]{summaryList{slices.DeleteFunc(s.Summaries(), others)}}, nil
}

type balancerList struct {
	Items    []view.Balancer `json:"items" nullable:"false"`
	Continue string          `json:"continue" doc:"Always empty."`
}

func (l balancerList) String() string { return view.BalancerTable(l.Items) }

func (h handlers) listBalancers(ctx context.Context, _ *struct{}) (*reply[balancerList], error) {
	s, err := h.Snapshot(ctx)
	if err != nil {
		return nil, unavailable(err)
	}
	return &reply[balancerList]{balancerList{Items: s.OfBalancers()}}, nil
}

type listRequest struct {
	State string `query:"state" enum:"unfinished,finished" doc:"Finished is Done or Cancelled."`
	Kind  string `query:"kind" enum:"Node,Pod" doc:"The kind of object that leaves."`
	Phase string `query:"phase" enum:"Waiting,Deregistering,Draining,Evicting,Released,Done,Cancelled" doc:"The phase."`
	Cause string `query:"cause" maxLength:"63" doc:"One of its causes, such as Spot."`
	Node  string `query:"node" maxLength:"253" doc:"A node's name or instance id. Its pods count too."`
	Chosen
	Limit    int    `query:"limit" minimum:"1" maximum:"500" default:"100" doc:"The most on one page, up to 500."`
	Continue string `query:"continue" maxLength:"300" doc:"The continue value of the page before."`
}

func (r *listRequest) takes(d *v1alpha1.Departure) bool {
	is := func(wanted, found string) bool { return wanted == "" || wanted == found }
	subject := d.Spec.Subject
	return (r.State == "" || d.Finished() == (r.State == "finished")) && is(r.Kind, string(subject.Kind)) &&
		is(r.Phase, string(cmp.Or(d.Status.Phase, v1alpha1.PhaseWaiting))) &&
		(is(r.Cause, string(d.Status.Cause)) || d.Cause(v1alpha1.CauseType(r.Cause)) != nil) &&
		(is(r.Node, d.Status.NodeName) || r.Node == d.Status.InstanceID ||
			subject.Kind == v1alpha1.SubjectNode && r.Node == subject.Name)
}

type departureList struct {
	Items    []view.Departure `json:"items" nullable:"false"`
	Continue string           `json:"continue" doc:"Empty on the last page."`

	now      time.Time
	finished bool
}

func (l departureList) String() string {
	text := view.DepartureTable(l.Items, l.now)
	if l.finished {
		text = view.FinishedTable(l.Items)
	}
	if l.Continue != "" {
		text += "There are more: add continue=" + view.Plain(l.Continue) + "\n"
	}
	return text
}

// position is a place in the list. Unlike an offset, it holds while departures come and go.
type position struct {
	created int64
	name    string
}

func positionOf(d *v1alpha1.Departure) position { return position{d.CreationTimestamp.Unix(), d.Name} }

func (p position) compare(other position) int {
	return cmp.Or(cmp.Compare(other.created, p.created), cmp.Compare(p.name, other.name))
}

func (h handlers) listDepartures(ctx context.Context, request *listRequest) (*reply[departureList], error) {
	s, filter, err := h.choose(ctx, request.Chosen)
	if err != nil {
		return nil, err
	}
	seconds, name, found := strings.Cut(request.Continue, "_")
	created, err := strconv.ParseInt(seconds, 10, 64)
	if request.Continue != "" && (err != nil || !found) {
		return nil, huma.Error400BadRequest("continue is not one that this API gave out; leave it out to start again.")
	}
	var all []*v1alpha1.Departure
	for i := range s.Departures {
		d := &s.Departures[i]
		if request.takes(d) && filter.Takes(d) && (!found || positionOf(d).compare(position{created, name}) > 0) {
			all = append(all, d)
		}
	}
	slices.SortFunc(all, func(a, b *v1alpha1.Departure) int { return positionOf(a).compare(positionOf(b)) })

	page := departureList{Items: []view.Departure{}, now: s.Now, finished: request.State == "finished"}
	if len(all) > request.Limit {
		all = all[:request.Limit]
		last := positionOf(all[len(all)-1])
		page.Continue = fmt.Sprintf("%d_%s", last.created, last.name)
	}
	for _, d := range all {
		page.Items = append(page.Items, s.OfDeparture(d))
	}
	return &reply[departureList]{page}, nil
}

type departureRequest struct {
	Name string `path:"name" maxLength:"253" doc:"The Departure's name."`
}

func (h handlers) getDeparture(ctx context.Context, request *departureRequest) (*reply[view.Departure], error) {
	s, err := h.Snapshot(ctx)
	if err != nil {
		return nil, unavailable(err)
	}
	found := s.OfDepartures(func(d *v1alpha1.Departure) bool { return d.Name == request.Name })
	if len(found) == 0 {
		return nil, huma.Error404NotFound(fmt.Sprintf("There is no departure %q; /v1/departures lists them.", request.Name))
	}
	return &reply[view.Departure]{found[0]}, nil
}

type nodeRequest struct {
	Name string `path:"name" maxLength:"253" doc:"The Node's name, or its instance id."`
	Wait string `query:"wait" maxLength:"20" doc:"Answer only once it is safe to terminate, or after this long, such as 60s. Up to 15m."`
}

func (h handlers) getNode(ctx context.Context, request *nodeRequest) (*reply[view.Node], error) {
	wait, err := time.ParseDuration(cmp.Or(request.Wait, "0s"))
	if err != nil || wait < 0 || wait > longestWait {
		return nil, huma.Error400BadRequest(
			fmt.Sprintf("wait cannot be %q; write a duration with a unit, such as 60s, up to 15m.", request.Wait))
	}
	node, err := h.node(ctx, request.Name)
	if err != nil || node.SafeToTerminate || wait == 0 {
		return &reply[view.Node]{node}, err
	}
	select {
	case h.waiting <- struct{}{}:
		defer func() { <-h.waiting }()
	default:
		return nil, huma.Error429TooManyRequests(
			fmt.Sprintf("%d requests are waiting already; ask again, or leave wait out.", maxWaiting))
	}
	for end := time.Now().Add(wait); err == nil && !node.SafeToTerminate && time.Now().Before(end); {
		select {
		case <-ctx.Done():
			return &reply[view.Node]{node}, nil
		case <-time.After(min(waitInterval, time.Until(end))):
			node, err = h.node(ctx, request.Name)
		}
	}
	return &reply[view.Node]{node}, err
}

func (h handlers) node(ctx context.Context, name string) (view.Node, error) {
	identity, nodeErr := h.Node(ctx, name)
	s, err := h.Snapshot(ctx)
	if err = cmp.Or(nodeErr, err); err != nil {
		return view.Node{}, unavailable(err)
	}
	if identity != nil {
		return s.OfNode(*identity), nil
	}
	node, known := s.OfGoneNode(name)
	if !known {
		return node, huma.Error404NotFound(
			fmt.Sprintf("There is no node %q; use a name from kubectl get nodes, or an instance id.", name))
	}
	return node, nil
}
