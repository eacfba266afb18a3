package metrics

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// CountCalls is an option of the SDK. It goes last, inside the retries and the call budget.
func (m *Metrics) CountCalls(stack *middleware.Stack) error {
	return stack.Finalize.Add(middleware.FinalizeMiddlewareFunc("Count",
		func(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (middleware.FinalizeOutput,
			middleware.Metadata, error) {
			out, metadata, err := next.HandleFinalize(ctx, in)
			if !errors.Is(ctx.Err(), context.Canceled) {
				m.Called(awsmiddleware.GetServiceID(ctx), awsmiddleware.GetOperationName(ctx), err)
			}
			return out, metadata, err
		}), middleware.After)
}

// Called counts one attempt, and notes whether IAM denied it.
func (m *Metrics) Called(service, operation string, err error) {
	m.calls.WithLabelValues(service, operation, callResult(err)).Inc()
	// IAM has one name for both load balancer APIs, and one for an SQS call and its batch.
	action := strings.ToLower(strings.ReplaceAll(strings.TrimSuffix(service, " v2"), " ", "")) + ":" + strings.TrimSuffix(
		operation, "Batch")
	if refusal, ok := errors.AsType[smithy.APIError](err); ok &&
		(strings.HasPrefix(refusal.ErrorCode(), "AccessDenied") || refusal.ErrorCode() == "UnauthorizedOperation") {
		m.denied.Store(action, true)
	} else if err == nil {
		m.denied.Delete(action)
	}
}

// Denied lists the IAM actions that have been denied, and have not succeeded since.
func (m *Metrics) Denied() (actions []string) {
	for action := range m.denied.Range {
		actions = append(actions, action.(string))
	}
	return actions
}

func callResult(err error) string {
	status := 0
	if response, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && response.Response != nil &&
		response.Response.Response != nil {
		status = response.HTTPStatusCode()
	}
	switch {
	case err == nil:
		return "ok"
	case retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err) == aws.TrueTernary:
		return "throttled"
	case status == http.StatusForbidden:
		return "denied"
	case status >= http.StatusBadRequest && status < http.StatusInternalServerError:
		return "refused"
	}
	return "failed"
}
