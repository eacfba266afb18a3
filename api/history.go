package api

import (
	"context"
	"errors"
	"fmt"

	"github.com/danielgtaylor/huma/v2"

	"github.com/offramp-dev/offramp/internal/status/view"
)

// Chosen has the parameters that every list of the past takes. huma reads only an exported struct's.
type Chosen struct {
	Namespace string `query:"namespace" maxLength:"63" doc:"The pods' namespace."`
	Workload  string `query:"workload" maxLength:"320" doc:"The pods' workload, as in deployment/cart."`
	Since     string `query:"since" maxLength:"40" doc:"Leave out what had ended before: 12h, 7d, a date or a time."`
}

func (h handlers) choose(ctx context.Context, c Chosen) (s view.Snapshot, f view.Filter, err error) {
	if s, err = h.Snapshot(ctx); err != nil {
		return s, f, unavailable(err)
	}
	var sinceErr error
	if f.Since, sinceErr = view.ParseSince(c.Since, s.Now); c.Workload != "" {
		f.Workload, err = view.ParseWorkload(c.Workload)
	}
	if f.Namespace, err = c.Namespace, errors.Join(err, sinceErr); err != nil {
		return s, f, badRequest(err)
	}
	return s, f, nil
}

func badRequest(err error) error { return huma.Error400BadRequest(err.Error() + ".") }

type historyRequest struct {
	Chosen
	Search   string `query:"search" maxLength:"200" doc:"Words that must all be among the names, the cause and the verdict."`
	Limit    int    `query:"limit" minimum:"1" maximum:"500" default:"100" doc:"The most on one page, up to 500."`
	Continue string `query:"continue" maxLength:"300" doc:"The continue value of the page before."`
}

func (h handlers) getHistory(ctx context.Context, request *historyRequest) (*reply[view.History], error) {
	s, filter, err := h.choose(ctx, request.Chosen)
	if err != nil {
		return nil, err
	}
	filter.Search = request.Search
	history, err := s.History(filter, request.Continue, request.Limit)
	if err != nil {
		return nil, badRequest(err)
	}
	return &reply[view.History]{history}, nil
}

type storyRequest struct {
	ID string `path:"id" maxLength:"253" doc:"An entry's id."`
}

func (h handlers) getStory(ctx context.Context, request *storyRequest) (*reply[view.Story], error) {
	s, err := h.Snapshot(ctx)
	if err != nil {
		return nil, unavailable(err)
	}
	story, found := s.Story(request.ID)
	if !found {
		return nil, huma.Error404NotFound(fmt.Sprintf("There is no entry %q; /v1/history lists them.", request.ID))
	}
	return &reply[view.Story]{story}, nil
}
