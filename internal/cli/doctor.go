package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/aws/autoscaling"
	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/internal/status/doctor"
	"github.com/offramp-dev/offramp/internal/status/manifest"
	"github.com/offramp-dev/offramp/internal/status/view"
	"github.com/offramp-dev/offramp/lb"
)

const (
	exitFindings   = 1
	exitUnreadable = 2
)

// failsWith gives every fault of a command, its flags' included, one exit code.
func failsWith(code int, cmd *cobra.Command) *cobra.Command {
	wrap := func(err error) error {
		if _, own := errors.AsType[exitError](err); err == nil || own {
			return err
		}
		return exitError{code, err}
	}
	run, args := cmd.RunE, cmd.Args
	cmd.RunE = func(cmd *cobra.Command, given []string) error { return wrap(run(cmd, given)) }
	cmd.Args = func(cmd *cobra.Command, given []string) error { return wrap(args(cmd, given)) }
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return wrap(cmd.Root().FlagErrorFunc()(cmd, err)) })
	return cmd
}

func doctorCommand() *cobra.Command {
	var (
		o       operator
		files   []string
		cluster string
		noAWS   bool
	)
	cmd := &cobra.Command{
		Use: "doctor", Short: "Find the settings that drop requests, and say how to fix each",
		Long: "Find the settings that drop requests, in the cluster and AWS or in manifests. It changes nothing.\n" +
			"The exit code is 0 with no errors, 1 with any, and 2 if the input could not be read.",
		Example: "  offramp doctor\n  helm template ingress-nginx/ingress-nginx -f values.yaml | offramp doctor -f -",
		Args:    takes(0, 0, "no argument; give each file or folder with -f"),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			var found view.Examination
			switch err = o.checkOutput(); {
			case err != nil:
			case len(files) > 0:
				found, err = examineManifests(files, cmd.InOrStdin())
			default:
				found, err = o.examineCluster(cmd.Context(), cluster, noAWS, cmd.ErrOrStderr())
			}
			if err == nil {
				err = o.print(cmd.OutOrStdout(), found)
			}
			if err == nil && (view.Findings{Findings: found.Findings}).Count(view.Error) > 0 {
				return exitError{code: exitFindings}
			}
			return err
		},
	}
	o.register(cmd)
	o.registerOutput(cmd)
	cmd.Flags().StringArrayVarP(&files, "filename", "f",
		nil, "read this `file` or folder, or - for standard input, and neither the cluster nor AWS")
	cmd.Flags().StringVar(&cluster, "cluster-name", "",
		"the cluster's `name`, as in its AWS tags (default: that of a running offramp, or of an EKS context)")
	cmd.Flags().BoolVar(&noAWS, "no-aws", false, "read only the cluster")
	return failsWith(exitUnreadable, cmd)
}

func examineManifests(paths []string, stdin io.Reader) (found view.Examination, err error) {
	objects, err := manifest.Read(paths, stdin)
	if err != nil {
		return found, err
	}
	inventory, err := doctor.FromManifests(objects)
	return doctor.Examine(inventory), err
}

// examineCluster says what it could not read of AWS, and goes on with what offramp has stored, or with the annotations.
func (o *operator) examineCluster(
	ctx context.Context, cluster string, noAWS bool, notes io.Writer,
) (found view.Examination, err error) {
	if err := o.connect(ctx); err != nil {
		return found, fmt.Errorf("%w; or give manifests with -f", err)
	}
	stored, err := o.state.Snapshot(ctx)
	if err != nil && !meta.IsNoMatchError(err) {
		return found, err
	}
	if stored.Leaderless {
		_, _ = fmt.Fprintln(notes, "offramp has no leader, so it covers nothing.")
		stored = view.Snapshot{}
	}
	var balancers []v1alpha1.BalancerSpec
	for _, b := range stored.Balancers {
		balancers = append(balancers, b.Spec)
	}
	inventory, err := doctor.Cluster{Shared: o.kube, Kube: o.kube}.Read(ctx, balancers)
	if err != nil {
		return found, err
	}
	inventory.Offramp, inventory.Lags = stored.Report.Settings, doctor.LagsOf(stored.Balancers)
	s := *cmp.Or(inventory.Offramp, new(settings.Default()))
	s.ClusterName = cmp.Or(cluster, s.ClusterName, o.eksCluster())
	if noAWS {
		err = errors.New("--no-aws is set")
	} else {
		err = readAWS(ctx, &s, &inventory)
	}
	if err != nil {
		_, _ = fmt.Fprintf(notes, "Not all of AWS was read, so findings may be missing: %s.\n", view.Plain(err.Error()))
	}
	// The leader's word stands for what only it can know, and for the groups if they could not be read here.
	var leaders []view.Finding
	for _, finding := range stored.Report.Findings {
		if finding.Object == doctor.Self || inventory.Groups == nil &&
			strings.HasPrefix(finding.Object, "autoscalinggroup/") {
			leaders = append(leaders, finding)
			inventory.Faults.WebhooksNotCalled = inventory.Faults.WebhooksNotCalled || finding.ID == "webhooks-not-called"
		}
	}
	found = doctor.Examine(inventory)
	found.Findings = doctor.Sorted(append(found.Findings, leaders...))
	return found, nil
}

// eksCluster reads the name from a context that the AWS CLI or eksctl wrote.
func (o *operator) eksCluster() string {
	raw, _ := o.config().RawConfig()
	current := raw.Contexts[cmp.Or(o.overrides.CurrentContext, raw.CurrentContext)]
	if current == nil {
		return ""
	}
	if _, name, isARN := strings.Cut(current.Cluster, ":cluster/"); isARN {
		return name
	}
	if name, _, _ := strings.Cut(current.Cluster, "."); strings.HasSuffix(current.Cluster, ".eksctl.io") {
		return name
	}
	return ""
}

// readAWS adds the groups, and the balancers that are not known yet.
func readAWS(ctx context.Context, s *settings.Settings, inventory *doctor.Inventory) error {
	if s.ClusterName == "" {
		return errors.New("the cluster's name is not known; pass --cluster-name")
	}
	cloud, err := loadAWS(ctx, s)
	if err != nil {
		return err
	}
	if passing, lasting := checkAWS(ctx, cloud, s); passing != nil || lasting != nil {
		return cmp.Or(lasting, passing)
	}
	services := map[string]*corev1.Service{}
	for i := range inventory.Services {
		service := &inventory.Services[i]
		known := slices.ContainsFunc(inventory.Balancers, func(b v1alpha1.BalancerSpec) bool {
			return b.Service.UID == service.UID
		})
		if status := service.Status.LoadBalancer.Ingress; len(status) > 0 && !known {
			services[status[0].Hostname] = service
		}
	}
	budget := lb.Budget{CallsPerSecond: s.AWS.CallsPerSecond, Burst: s.AWS.Burst, CallTimeout: s.AWS.CallTimeout}
	for hostname, finding := range lb.New(cloud, budget).Find(ctx, s.ClusterName, slices.Sorted(maps.Keys(services))) {
		err = cmp.Or(err, finding.Err)
		for _, b := range finding.Balancers {
			spec := b.Spec()
			spec.Service = v1alpha1.ServiceRef{Namespace: services[hostname].Namespace, Name: services[hostname].Name}
			inventory.Balancers = append(inventory.Balancers, spec)
		}
	}
	groups, surveyErr := autoscaling.NewHooks(cloud, s.ClusterName,
		autoscaling.HookNames{Termination: s.AutoScaling.HookName}, s.AWS.CallTimeout).Survey(ctx)
	inventory.Groups = groups
	return errors.Join(err, surveyErr)
}
