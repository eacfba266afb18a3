package session_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/offramp-dev/offramp/internal/aws/session"
	"github.com/offramp-dev/offramp/lb"
)

// load gets credentials as a pod does under Pod Identity, from a server that is AWS too.
func load(t *testing.T, handler http.HandlerFunc) (aws.Config, *httptest.Server) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_CONFIG_FILE", os.DevNull)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", server.URL+"/credentials")
	cloud, err := session.Load(t.Context(), "eu-west-1")
	if err != nil {
		t.Fatal(err)
	}
	return cloud, server
}

func TestACallIsRepeatedWithNewCredentials(t *testing.T) {
	var issued atomic.Int32
	cloud, _ := load(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/credentials":
			_, _ = fmt.Fprintf(w, `{"AccessKeyId": "KEY%d", "SecretAccessKey": "dummy", "Token": "dummy", "Expiration": %q}`,
				issued.Add(1), time.Now().Add(time.Hour).Format(time.RFC3339))
		case strings.Contains(r.Header.Get("Authorization"), "KEY1"):
			http.Error(w, "<ErrorResponse><Error><Code>ExpiredToken</Code></Error></ErrorResponse>", http.StatusForbidden)
		}
	})
	err := lb.New(cloud, lb.Budget{CallsPerSecond: 100, Burst: 10, CallTimeout: time.Minute}).Check(t.Context())
	if err != nil || issued.Load() != 2 {
		t.Errorf("it ends with %v, after %d credentials", err, issued.Load())
	}
}

func TestAnOutageIsToldFromAWrongSetUp(t *testing.T) {
	const closed = 0
	for status, want := range map[int]bool{closed: true, http.StatusServiceUnavailable: true, http.StatusForbidden: false} {
		cloud, server := load(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no", status) })
		if status == closed {
			server.Close()
		}
		if _, err := cloud.Credentials.Retrieve(t.Context()); err == nil || session.Outage(cloud, err) != want {
			t.Errorf("with the status %d, being an outage is not %t: %v", status, want, err)
		}
	}
}
