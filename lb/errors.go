package lb

import (
	"errors"
	"fmt"
	"net"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/offramp-dev/offramp/internal/core/model"
)

var (
	errNotFound = errors.New("the balancer does not exist")
	// The SDK decodes a 200 with no body as a success. Taken at its word, it
	// would say that every target has drained, or that no balancer exists.
	errEmptyReply = errors.New("AWS sent an empty reply")
)

// classify leaves out the SDK's request id and the connection's addresses, so
// that a lasting fault keeps the same text and causes no new status write.
func classify(err error) error {
	apiErr, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return transportFault(err)
	}
	detail := apiErr.ErrorCode() + ": " + apiErr.ErrorMessage()
	var kind error
	switch apiErr.ErrorCode() {
	case "LoadBalancerNotFound", "TargetGroupNotFound":
		kind = errNotFound
	case "InvalidInstance", "InvalidTarget":
		kind = model.ErrInvalidTarget
	case "AccessDenied", "AccessDeniedException", "UnauthorizedOperation":
		kind = model.ErrDenied
	case "ExpiredToken", "ExpiredTokenException":
		kind = model.ErrExpired
	case "InvalidClientTokenId", "SignatureDoesNotMatch", "UnrecognizedClientException", "AuthFailure",
		"MissingAuthenticationToken", "IncompleteSignature":
		kind = model.ErrCredentials
	default:
		return errors.New(detail)
	}
	return fmt.Errorf("%w (%s)", kind, detail)
}

func transportFault(err error) error {
	if dnsErr, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Errorf("cannot look up %s", dnsErr.Name)
	}
	if opErr, ok := errors.AsType[*net.OpError](err); ok {
		return fmt.Errorf("cannot reach AWS: %w", opErr.Err)
	}
	if responseErr, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		return fmt.Errorf("no usable reply from AWS: %w", responseErr.Err)
	}
	return err
}
