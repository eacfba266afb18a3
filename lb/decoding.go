package lb

import (
	"context"
	"time"

	"github.com/aws/smithy-go/middleware"
)

// longestDecoding is how long a reply waits for another, whose body may have stalled.
const longestDecoding = time.Second

// decoding lets one reply at a time be read. A burst of large ones would otherwise set the peak of memory.
type decoding chan struct{}

func (d decoding) addTo(stack *middleware.Stack) error {
	// Each call has a stack of its own.
	var taken bool
	take := func(ctx context.Context, in middleware.DeserializeInput,
		next middleware.DeserializeHandler) (middleware.DeserializeOutput, middleware.Metadata, error) {
		out, metadata, err := next.HandleDeserialize(ctx, in)
		if err == nil {
			select {
			case d <- struct{}{}:
				taken = true
			case <-time.After(longestDecoding):
			case <-ctx.Done():
			}
		}
		return out, metadata, err
	}
	giveBack := func(ctx context.Context, in middleware.DeserializeInput,
		next middleware.DeserializeHandler) (middleware.DeserializeOutput, middleware.Metadata, error) {
		defer func() {
			if taken {
				taken = false
				<-d
			}
		}()
		return next.HandleDeserialize(ctx, in)
	}
	if err := stack.Deserialize.Add(middleware.DeserializeMiddlewareFunc("Decode", take), middleware.After); err != nil {
		return err
	}
	return stack.Deserialize.Add(middleware.DeserializeMiddlewareFunc("Decoded", giveBack), middleware.Before)
}
