package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/status/store"
	"github.com/offramp-dev/offramp/internal/status/view"
)

const (
	defaultNamespace = "offramp"
	// lookInterval is how often a command that follows something asks the API server.
	lookInterval = time.Second
)

// operator is what the commands for people share: kubectl's flags, and a way to the cluster that needs no port-forward.
type operator struct {
	rules     *clientcmd.ClientConfigLoadingRules
	overrides clientcmd.ConfigOverrides
	output    string
	// forWorkloads is set where --namespace is a workload's, and ownNamespace then has offramp's.
	forWorkloads bool
	ownNamespace string

	kube  client.Client
	state store.Reader
}

func (o *operator) register(cmd *cobra.Command) {
	o.rules = clientcmd.NewDefaultClientConfigLoadingRules()
	set := cmd.Flags()
	set.StringVar(&o.rules.ExplicitPath, "kubeconfig", "", "kubeconfig `file` (default $KUBECONFIG, then ~/.kube/config)")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ContextOverrideFlags.Namespace.Description = "offramp's namespace (default: wherever it runs)"
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	clientcmd.BindOverrideFlags(&o.overrides, set, names)
	// They work as in kubectl, whose help hides them too.
	for _, rare := range []string{
		"as-uid", "as-group", "certificate-authority", "client-certificate", "client-key", "cluster", "disable-compression",
		"insecure-skip-tls-verify", "password", "proxy-url", "tls-server-name", "token", "user", "username",
	} {
		_ = set.MarkHidden(rare)
	}
}

// registerForWorkloads is register for a command whose --namespace means what it does to kubectl.
func (o *operator) registerForWorkloads(cmd *cobra.Command, namespaceHelp string) {
	o.register(cmd)
	o.forWorkloads, cmd.Flag("namespace").Usage = true, namespaceHelp
	cmd.Flags().StringVar(&o.ownNamespace, "offramp-namespace", "", "offramp's namespace (default: wherever it runs)")
}

func (o *operator) registerOutput(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&o.output, "output", "o", "", "the `format`: json or yaml")
	_ = cmd.RegisterFlagCompletionFunc(
		"output", cobra.FixedCompletions([]string{"json", "yaml"}, cobra.ShellCompDirectiveNoFileComp))
}

func (o *operator) checkOutput() error {
	if !slices.Contains([]string{"", "wide", "json", "yaml"}, o.output) {
		return fmt.Errorf("--output cannot be %q; write json or yaml", o.output)
	}
	return nil
}

func (o *operator) forPrograms() bool { return o.output == "json" || o.output == "yaml" }

func (o *operator) config() clientcmd.ClientConfig {
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(o.rules, &o.overrides)
}

// connect finds offramp's namespace by its report, since the context's is seldom that one.
func (o *operator) connect(ctx context.Context) (err error) {
	if err := o.checkOutput(); err != nil {
		return err
	}
	if o.kube, err = newClient(o.config()); err != nil {
		return err
	}
	o.state = store.Reader{Kube: o.kube, Namespace: o.overrides.Context.Namespace}
	flag := "--namespace"
	if o.forWorkloads {
		o.state.Namespace, flag = o.ownNamespace, "--offramp-namespace"
	}
	var reports corev1.ConfigMapList
	switch {
	case o.state.Namespace != "":
	case o.kube.List(ctx, &reports, client.MatchingFields{"metadata.name": v1alpha1.ReportName}) != nil,
		len(reports.Items) == 0:
		o.state.Namespace = defaultNamespace
	case len(reports.Items) > 1:
		return fmt.Errorf("offramp has run in both %s and %s; pass %s",
			reports.Items[0].Namespace, reports.Items[1].Namespace, flag)
	default:
		o.state.Namespace = reports.Items[0].Namespace
	}
	return nil
}

func (o *operator) snapshot(ctx context.Context) (view.Snapshot, error) {
	s, err := o.state.Snapshot(ctx)
	if meta.IsNoMatchError(err) {
		return s, fmt.Errorf("offramp is not installed in this cluster (%w); check --context", err)
	}
	return s, err
}

// node also takes kubectl's node/NAME.
func (o *operator) node(ctx context.Context, name string) (view.Node, view.Snapshot, error) {
	name = bareName(name)
	identity, err := o.state.Node(ctx, name)
	if err != nil {
		return view.Node{}, view.Snapshot{}, fmt.Errorf("read node %s: %w", name, err)
	}
	s, err := o.snapshot(ctx)
	if err != nil {
		return view.Node{}, s, err
	}
	if identity != nil {
		return s.OfNode(*identity), s, nil
	}
	node, known := s.OfGoneNode(name)
	if !known {
		return node, s, noSuchNode(name)
	}
	return node, s, nil
}

func noSuchNode(name string) error {
	return fmt.Errorf("there is no node %q; use a name from kubectl get nodes, or an instance id", name)
}

func bareName(name string) string {
	kind, rest, _ := strings.Cut(name, "/")
	if rest != "" && slices.Contains([]string{
		"node", "nodes", "no", "pod", "pods", "po", "departure", "departures", "departure.offramp.dev",
	}, kind) {
		return rest
	}
	return name
}

// print writes the value in the format that was asked for.
// YAML begins with a separator, so that a stream of it can be read.
func (o *operator) print(out io.Writer, value fmt.Stringer) (err error) {
	text := []byte(value.String())
	switch o.output {
	case "json":
		text, err = json.MarshalIndent(value, "", "  ")
		text = append(text, '\n')
	case "yaml":
		text, err = yaml.Marshal(value)
		text = append([]byte("---\n"), text...)
	}
	if err == nil {
		_, err = out.Write(text)
	}
	return err
}

// terminalWidth is 0 for anything but a terminal.
func terminalWidth(out io.Writer) int {
	if file, ok := out.(*os.File); ok && os.Getenv("TERM") != "dumb" {
		if width, _, err := term.GetSize(int(file.Fd())); err == nil {
			return width
		}
	}
	return 0
}

// pause returns false if ctx ends first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func takes(least, most int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("%s takes %s", cmd.Name(), what)
		}
		return nil
	}
}

// completing offers names from the cluster.
func (o *operator) completing(names func(context.Context) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), 5*time.Second)
		defer cancel()
		if len(args) > 0 || o.connect(ctx) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return slices.Compact(slices.Sorted(slices.Values(names(ctx)))), cobra.ShellCompDirectiveNoFileComp
	}
}

func (o *operator) nodeNames(ctx context.Context) (names []string) {
	nodes := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "NodeList"}}
	_ = o.kube.List(ctx, nodes)
	for _, node := range nodes.Items {
		names = append(names, node.Name)
	}
	return names
}

func (o *operator) departureNames(name func(*v1alpha1.Departure) string) func(context.Context) []string {
	return func(ctx context.Context) (names []string) {
		s, _ := o.snapshot(ctx)
		for i := range s.Departures {
			if n := name(&s.Departures[i]); n != "" {
				names = append(names, n)
			}
		}
		return names
	}
}
