package notice

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

const maxMetadataBytes = 64 << 10

// Metadata reads the notices of the instance that it runs on, with IMDSv2 only.
type Metadata struct{ api *imds.Client }

// NewMetadata uses the usual address if endpoint is empty. Only then does AWS_EC2_METADATA_DISABLED apply.
func NewMetadata(endpoint string) *Metadata {
	options := imds.Options{Endpoint: endpoint, EnableFallback: aws.FalseTernary, Retryer: aws.NopRetryer{}}
	if endpoint != "" {
		options.ClientEnableState = imds.ClientEnabled
	}
	return &Metadata{imds.New(options)}
}

// InstanceID returns that of the instance.
func (m *Metadata) InstanceID(ctx context.Context) (string, error) {
	text, err := m.get(ctx, "instance-id")
	id := strings.TrimSpace(string(text))
	return id, cmp.Or(err, checkInstanceID("the metadata's instance-id", id))
}

// Notices returns those of one kind that stand now.
func (m *Metadata) Notices(ctx context.Context, kind Kind) (notices []Notice, err error) {
	var path string
	var parse func([]byte) ([]Notice, error)
	switch kind {
	case KindSpot:
		path, parse = "spot/instance-action", parseSpotAction
	case KindRebalance:
		path, parse = "events/recommendations/rebalance", parseRebalance
	case KindMaintenance:
		path, parse = "events/maintenance/scheduled", parseScheduled
	default:
		return nil, nil
	}
	text, err := m.get(ctx, path)
	if len(text) == 0 || err != nil {
		return nil, err
	}
	if notices, err = parse(text); err != nil {
		return nil, fmt.Errorf("read the metadata's %s: %w", path, err)
	}
	return notices, nil
}

// get returns nothing for a path that is not there, as that of a notice is until it comes.
func (m *Metadata) get(ctx context.Context, path string) ([]byte, error) {
	reply, err := m.api.GetMetadata(ctx, &imds.GetMetadataInput{Path: path})
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok &&
		response.HTTPStatusCode() == http.StatusNotFound && response.Response.Request.Method == http.MethodGet {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("get the metadata's %s: %w", path, err)
	}
	defer func() { _ = reply.Content.Close() }()
	return io.ReadAll(io.LimitReader(reply.Content, maxMetadataBytes))
}

func parseSpotAction(text []byte) ([]Notice, error) {
	var action struct{ Action, Time string }
	if err := decode(text, &action); err != nil {
		return nil, err
	}
	deadline, err := parseTime("time", action.Time)
	return []Notice{{Kind: KindSpot, Deadline: deadline, Detail: clip(action.Action)}}, err
}

func parseRebalance(text []byte) ([]Notice, error) {
	var recommendation struct{ NoticeTime string }
	if err := decode(text, &recommendation); err != nil {
		return nil, err
	}
	at, err := parseTime("noticeTime", recommendation.NoticeTime)
	return []Notice{{Kind: KindRebalance, Time: at}}, err
}

func parseScheduled(text []byte) (notices []Notice, err error) {
	var events []struct{ Code, State, EventID, NotBefore, NotAfter string }
	if err := decode(text, &events); err != nil {
		return nil, err
	}
	for _, event := range events {
		if event.State == "completed" || strings.HasPrefix(event.State, "cancel") {
			continue
		}
		notice := Notice{Kind: KindMaintenance, ID: clip(event.EventID), Detail: clip(event.Code)}
		if notice.Deadline, err = parseTime("NotBefore", event.NotBefore); err == nil && event.NotAfter != "" {
			notice.End, err = parseTime("NotAfter", event.NotAfter)
		}
		if err != nil {
			return nil, err
		}
		notices = append(notices, notice)
	}
	return notices, nil
}
