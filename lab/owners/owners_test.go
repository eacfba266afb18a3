//go:build owners

package owners

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

func TestMain(m *testing.M) {
	_ = os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	os.Exit(m.Run())
}

// lab is a stage that fails its test.
type lab struct {
	*stage.Stage
	t *testing.T
}

func start(t *testing.T, s scenario.Scenario, with stage.With, kind stage.ControllerKind) lab {
	t.Helper()
	// Only the first build is worth hearing about.
	say := func(sentence string) {
		if strings.HasPrefix(sentence, "Building") || strings.HasPrefix(sentence, "Still") {
			t.Log(sentence)
		}
	}
	st, err := stage.Start(t.Context(), s, stage.Options{With: with, CloudControllerKind: kind, Say: say})
	must(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("The logs are in %s.", st.KeepLogs())
		}
		st.Close()
	})
	return lab{st, t}
}

func (l lab) kubectl(args string) {
	l.t.Helper()
	_, err := l.Kubectl(l.t.Context(), strings.Fields(args)...)
	must(l.t, err)
}

// addNode makes a Node with no machine behind it.
func (l lab) addNode(name, providerID string) {
	l.t.Helper()
	must(l.t, l.Kube.Create(l.t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{ProviderID: providerID},
		Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}))
}

func providerID(instance string) string { return "aws:///" + cloud.Zone + "/" + instance }

// awsConfig reads no environment, file or instance metadata.
func awsConfig(endpoint, accessKeyID string) aws.Config {
	return aws.Config{
		Region: cloud.Region, BaseEndpoint: &endpoint,
		Credentials: credentials.NewStaticCredentialsProvider(accessKeyID, cloud.SecretAccessKey, ""),
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, check func(context.Context) error) {
	t.Helper()
	must(t, sandbox.Eventually(t.Context(), time.Minute, check))
}
