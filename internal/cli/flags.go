package cli

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/offramp-dev/offramp/internal/kube/kubeconfig"
	"github.com/offramp-dev/offramp/internal/settings"
)

// runFlags are the flags of offramp run. One that is given overrides the settings file.
type runFlags struct {
	set *pflag.FlagSet

	config, kubeconfig, queueURL, mode   string
	clusterName, listen, settle, certDir string
	webhooks, leaderElect                bool
	logLevel                             slog.Level
}

// registerCommon adds the flags of every command that speaks to the cluster.
func (f *runFlags) registerCommon(set *pflag.FlagSet) {
	f.set = set
	set.StringVar(&f.config, "config", "", "settings `file`")
	set.StringVar(&f.kubeconfig, "kubeconfig", "",
		"kubeconfig `file`, outside a cluster (default $KUBECONFIG, then ~/.kube/config)")
	set.StringVar(&f.clusterName, "cluster-name", "", "the cluster's `name`, as in its AWS tags")
}

func (f *runFlags) register(set *pflag.FlagSet) {
	defaults := settings.Default()
	f.registerCommon(set)
	set.StringVar(&f.listen, "listen", defaults.Listen, "`address` of the HTTP API and the metrics")
	set.StringVar(&f.settle, "settle", "", "how long AWS may still send new connections to a leaving target: "+
		"a `duration`, or one per kind as in nlb=60s,clb=5s")
	f.registerQueue(set)
	f.registerMode(set)
	set.StringVar(&f.certDir, "webhook-cert-dir",
		defaults.Webhooks.CertDir, "`folder` with the webhooks' tls.crt and tls.key")
	set.BoolVar(&f.webhooks, "webhooks", defaults.Webhooks.Enabled,
		"serve the webhooks; without them no drain or rollout is held")
	set.BoolVar(&f.leaderElect, "leader-elect", defaults.LeaderElection.Enabled,
		"elect a leader, as more than one replica must")
	set.TextVar(&f.logLevel, "log-level", slog.LevelInfo, "the least `level` to log: debug, info or error")
}

func (f *runFlags) registerQueue(set *pflag.FlagSet) {
	set.StringVar(&f.queueURL, "queue-url", "", "`URL` of the SQS queue with AWS's notices")
}

func (f *runFlags) registerMode(set *pflag.FlagSet) {
	set.StringVar(&f.mode, "mode", string(settings.ModeEnforce), "enforce, observe or off")
}

func (f *runFlags) cluster() clientcmd.ClientConfig { return kubeconfig.At(f.kubeconfig) }

// given returns what the file, the flags and the pod say, unchecked.
func (f *runFlags) given() (*settings.Settings, error) {
	s := settings.Default()
	if f.set.Changed("config") {
		var err error
		if s, err = settings.Load(f.config); err != nil {
			return nil, err
		}
	}
	override(f.set, "cluster-name", &s.ClusterName, f.clusterName)
	override(f.set, "queue-url", &s.Queue.URL, f.queueURL)
	override(f.set, "mode", &s.Mode, settings.Mode(f.mode))
	override(f.set, "listen", &s.Listen, f.listen)
	override(f.set, "webhook-cert-dir", &s.Webhooks.CertDir, f.certDir)
	override(f.set, "webhooks", &s.Webhooks.Enabled, f.webhooks)
	override(f.set, "leader-elect", &s.LeaderElection.Enabled, f.leaderElect)
	if f.set.Changed("settle") {
		if err := s.Settle.Override(f.settle); err != nil {
			return nil, err
		}
	}
	s.Namespace = cmp.Or(s.Namespace, os.Getenv("POD_NAMESPACE"))
	return &s, nil
}

// settings falls back on the given namespace where neither the file nor the pod names one.
func (f *runFlags) settings(namespace string) (*settings.Settings, error) {
	s, err := f.given()
	if err != nil {
		return nil, err
	}
	s.Namespace = cmp.Or(s.Namespace, namespace, "default")
	// Validate names a bad address.
	_, port, _ := settings.SplitAddress(s.StopHook.Listen)
	s.StopHook.URL = cmp.Or(s.StopHook.URL, fmt.Sprintf("http://%s.%s.svc:%d", s.Webhooks.Name, s.Namespace, port))
	err = s.Validate()
	s.DropEffects()
	return s, err
}

func override[T ~string | bool](set *pflag.FlagSet, name string, setting *T, value T) {
	if set.Changed(name) {
		*setting = value
	}
}
