package bench

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/offramp-dev/offramp/lab/internal/sandbox"
)

const unrelatedEviction = `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
	"uid": "1", "operation": "CREATE", "namespace": "default", "name": "app", "subResource": "eviction", "userInfo": {"username": "drainer"},
	"object": {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"namespace": "default", "name": "app"}}}}`

// unrelatedEvictions calls the webhook as the API server does, by the clock and over kept connections.
func (r *run) unrelatedEvictions(ctx context.Context, f *fleet) error {
	const perSecond, count = 200, 3000
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, MaxIdleConnsPerHost: 16} //nolint:gosec // the lab's own process, on loopback
	defer transport.CloseIdleConnections()
	url := "https://" + f.Offramp.Webhooks(ctx)[0] + "/gate/eviction"
	samples := make([]time.Duration, count)
	var calls errgroup.Group
	for i, began := 0, time.Now(); i < count && sandbox.Sleep(ctx, time.Until(began.Add(time.Duration(i)*time.Second/perSecond))) == nil; i++ {
		calls.Go(func() error {
			request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(unrelatedEviction))
			if err != nil {
				return err
			}
			request.Header.Set("Content-Type", "application/json")
			sent := time.Now()
			response, err := transport.RoundTrip(request)
			if err != nil {
				return err
			}
			defer func() { _ = response.Body.Close() }()
			body, err := io.ReadAll(response.Body)
			if samples[i] = time.Since(sent); !bytes.Contains(body, []byte(`"allowed":true`)) {
				return errors.Join(err, fmt.Errorf("the gate answers %s", body))
			}
			return nil
		})
	}
	if err := errors.Join(calls.Wait(), ctx.Err()); err != nil {
		return err
	}
	r.within("Webhook time for an unrelated eviction, p99 at 200 a second", percentile(samples, 99), 5*time.Millisecond)
	return nil
}
