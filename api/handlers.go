package api

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/view"
)

type handlers struct{ source }

type listRequest struct {
	Limit    int    `query:"limit" minimum:"1" maximum:"500" default:"100"`
	Continue string `query:"continue" maxLength:"300" doc:"The continue value of the page before."`
}

type departureList struct {
	Items    []view.Departure `json:"items" nullable:"false"`
	Continue string           `json:"continue" doc:"Empty on the last page."`
}

type reply[T departureList | view.Node] struct{ Body T }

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
	all, err := h.Departures(ctx)
	if err != nil {
		return nil, unavailable(err)
	}
	all = slices.Clone(all)
	if request.Continue != "" {
		seconds, name, found := strings.Cut(request.Continue, "_")
		created, err := strconv.ParseInt(seconds, 10, 64)
		if err != nil || !found {
			return nil, huma.Error400BadRequest("continue is not one that this API gave out; leave it out to start again.")
		}
		all = slices.DeleteFunc(all, func(d v1alpha1.Departure) bool { return positionOf(&d).compare(position{created, name}) <= 0 })
	}
	slices.SortFunc(all, func(a, b v1alpha1.Departure) int { return positionOf(&a).compare(positionOf(&b)) })

	page := departureList{Items: []view.Departure{}}
	if len(all) > request.Limit {
		all = all[:request.Limit]
		last := positionOf(&all[len(all)-1])
		page.Continue = fmt.Sprintf("%d_%s", last.created, last.name)
	}
	for i := range all {
		page.Items = append(page.Items, view.OfDeparture(&all[i]))
	}
	return &reply[departureList]{page}, nil
}

type nodeRequest struct {
	Name string `path:"name" maxLength:"253"`
}

func (h handlers) getNode(ctx context.Context, request *nodeRequest) (*reply[view.Node], error) {
	node, err := h.Node(ctx, request.Name)
	if err != nil {
		return nil, unavailable(err)
	}
	if node == nil {
		return nil, huma.Error404NotFound(fmt.Sprintf("There is no node %q; use a name from kubectl get nodes.", request.Name))
	}
	departures, err := h.Departures(ctx)
	if err != nil {
		return nil, unavailable(err)
	}
	return &reply[view.Node]{view.OfNode(*node, departures)}, nil
}
