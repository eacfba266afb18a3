package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/offramp-dev/offramp/internal/status/view"
)

const (
	maxPreviews    = 2
	longestPreview = 20 * time.Second
)

type previewRequest struct {
	Nodes     []string `query:"node,explode" maxItems:"100" doc:"A node to drain, by name or instance id. Repeat it, or use commas, for up to 100."`
	Workload  string   `query:"workload" maxLength:"320" doc:"In place of nodes, a workload to roll out, as in deployment/cart."`
	Namespace string   `query:"namespace" maxLength:"63" doc:"The workload's. Left out, it is default."`
}

func (h handlers) getPreview(ctx context.Context, request *previewRequest) (*reply[view.Preview], error) {
	asked := view.PreviewRequest{
		Namespace: cmp.Or(request.Namespace, "default"),
		Nodes:     strings.FieldsFunc(strings.Join(request.Nodes, ","), func(r rune) bool { return r == ',' || r == ' ' }),
	}
	var err error
	if (len(asked.Nodes) == 0) == (request.Workload == "") {
		err = errors.New("give either node=NAME, or workload=KIND/NAME and its namespace")
	} else if request.Workload != "" {
		asked.Workload, err = view.ParseWorkload(request.Workload)
	}
	if err != nil {
		return nil, badRequest(err)
	}
	select {
	case h.previewing <- struct{}{}:
		defer func() { <-h.previewing }()
	default:
		return nil, huma.Error429TooManyRequests(fmt.Sprintf("%d previews are under way already; ask again.", maxPreviews))
	}
	ctx, cancel := context.WithTimeout(ctx, longestPreview)
	defer cancel()
	switch preview, err := h.Preview(ctx, asked); {
	case errors.Is(err, view.ErrNotFound):
		return nil, huma.Error404NotFound(err.Error() + ".")
	case errors.Is(err, view.ErrTooMany):
		return nil, badRequest(err)
	case err != nil:
		return nil, huma.Error503ServiceUnavailable(fmt.Sprintf("There is no forecast: %v.", err))
	default:
		return &reply[view.Preview]{preview}, nil
	}
}
