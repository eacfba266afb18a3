package suite_test

import (
	"context"
	"errors"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/google/go-cmp/cmp"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lb"
)

// These tests drive lb and fleet against the AWS stand-in, with no cluster.

const awsPatience = time.Minute

// Parallel tests cannot use t.Setenv.
func init() { _ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true") }

// awsAccount is a stand-in, and the way that offramp reaches it.
type awsAccount struct {
	*cloud.Cloud
	t      *testing.T
	config aws.Config
	budget lb.Budget
}

func newAWSAccount(t *testing.T, options cloud.Options) *awsAccount {
	t.Helper()
	t.Parallel()
	c, err := cloud.Start(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	// A Config built here reads no environment, file or instance metadata.
	config := aws.Config{
		Region: cloud.Region, BaseEndpoint: aws.String(c.Endpoint()),
		Credentials: credentials.NewStaticCredentialsProvider(cloud.AccessKeyID, cloud.SecretAccessKey, ""),
		Retryer:     func() aws.Retryer { return retry.AddWithMaxBackoffDelay(retry.NewStandard(), time.Millisecond) },
	}
	return &awsAccount{Cloud: c, t: t, config: config, budget: lb.Budget{CallsPerSecond: 10, Burst: 30, CallTimeout: awsPatience}}
}

func (a *awsAccount) ok(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

func (a *awsAccount) wantErr(err, want error) {
	a.t.Helper()
	if !errors.Is(err, want) {
		a.t.Fatalf("got the error %v, want %v", err, want)
	}
}

func (a *awsAccount) wantErrAbout(err error, want string) {
	a.t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		a.t.Fatalf("got the error %v, want one about %q", err, want)
	}
}

func awsEqual[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func (a *awsAccount) fail(action, code string) (lift func()) {
	lift, err := a.Fail(action, code)
	a.ok(err)
	return lift
}

func (a *awsAccount) stall(action string, moment cloud.Moment) *cloud.Stall {
	stall, err := a.Stall(action, moment)
	a.ok(err)
	return stall
}

// launch starts instances that pass a TCP health check.
func (a *awsAccount) launch(n int) []string {
	ids := make([]string, n)
	for i := range ids {
		ids[i] = a.Launch(func(context.Context, int32) (net.Conn, error) {
			conn, _ := net.Pipe()
			return conn, nil
		}, nil)
	}
	return ids
}

func (a *awsAccount) client() *lb.Client { return lb.New(a.config, a.budget) }
