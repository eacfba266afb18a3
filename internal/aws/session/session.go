// Package session loads the AWS configuration, with credentials that are renewed before and when they expire.
package session

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
)

// renewAhead allows for a slow call and a wrong clock. The SDK would use IRSA's credentials to their last moment.
const renewAhead = time.Minute

// Load reads the SDK's usual variables and files. region may be empty.
func Load(ctx context.Context, region string) (aws.Config, error) {
	cloud, err := config.LoadDefaultConfig(ctx, config.WithRegion(region),
		config.WithCredentialsCacheOptions(func(o *aws.CredentialsCacheOptions) {
			o.ExpiryWindow = cmp.Or(o.ExpiryWindow, renewAhead)
		}))
	if cache, ok := cloud.Credentials.(*aws.CredentialsCache); ok {
		cloud.APIOptions = append(cloud.APIOptions, func(stack *middleware.Stack) error {
			return stack.Initialize.Add(renewal(cache), middleware.After)
		})
	}
	return cloud, err
}

// renewal repeats a call once, with new credentials. The SDK neither retries it, nor drops those that AWS has refused.
func renewal(cache *aws.CredentialsCache) middleware.InitializeMiddleware {
	return middleware.InitializeMiddlewareFunc("Renew", func(ctx context.Context, in middleware.InitializeInput,
		next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
		out, metadata, err := next.HandleInitialize(ctx, in)
		refusal, ok := errors.AsType[smithy.APIError](err)
		if !ok || !strings.HasPrefix(refusal.ErrorCode(), "ExpiredToken") {
			return out, metadata, err
		}
		cache.Invalidate()
		return next.HandleInitialize(ctx, in)
	})
}

// Outage reports whether a failure to get credentials is their service's, and may pass with nobody's help.
func Outage(cloud aws.Config, err error) bool {
	var response interface{ HTTPStatusCode() int }
	if errors.As(err, &response) && response.HTTPStatusCode() != 0 {
		refusal, ok := errors.AsType[smithy.APIError](err)
		return response.HTTPStatusCode() >= http.StatusInternalServerError ||
			response.HTTPStatusCode() == http.StatusTooManyRequests ||
			retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err) == aws.TrueTernary ||
			ok && refusal.ErrorCode() == "IDPCommunicationError"
	}
	// Instance metadata is the SDK's last resort. Silence from there means that offramp was given no role.
	_, unreachable := errors.AsType[*net.OpError](err)
	return (unreachable || errors.Is(err, context.DeadlineExceeded)) &&
		!aws.IsCredentialsProvider(cloud.Credentials, &ec2rolecreds.Provider{})
}
