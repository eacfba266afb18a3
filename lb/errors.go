package lb

import (
	"errors"
	"fmt"

	"github.com/aws/smithy-go"
)

// The faults that callers tell apart, with errors.Is.
var (
	ErrCredentials   = errors.New("AWS refused the credentials")
	ErrDenied        = errors.New("IAM denied the call")
	ErrInvalidTarget = errors.New("AWS does not accept the target")
)

var (
	errNotFound = errors.New("the balancer does not exist")
	// The SDK decodes a 200 with no body as a success. Taken at its word, it
	// would say that every target has drained, or that no balancer exists.
	errEmptyReply = errors.New("AWS sent an empty reply")
)

// classify leaves out the SDK's request id, so that a lasting fault keeps the
// same text and causes no new status write.
func classify(err error) error {
	apiErr, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return err
	}
	detail := apiErr.ErrorCode() + ": " + apiErr.ErrorMessage()
	var kind error
	switch apiErr.ErrorCode() {
	case "LoadBalancerNotFound", "TargetGroupNotFound":
		kind = errNotFound
	case "InvalidInstance", "InvalidTarget":
		kind = ErrInvalidTarget
	case "AccessDenied", "AccessDeniedException", "UnauthorizedOperation":
		kind = ErrDenied
	case "InvalidClientTokenId", "SignatureDoesNotMatch", "ExpiredToken", "ExpiredTokenException",
		"UnrecognizedClientException", "AuthFailure", "MissingAuthenticationToken", "IncompleteSignature":
		kind = ErrCredentials
	default:
		return errors.New(detail)
	}
	return fmt.Errorf("%w (%s)", kind, detail)
}
