//go:build owners

package owners

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/offramp-dev/offramp/lab/internal/binaries"
	"github.com/offramp-dev/offramp/lab/internal/cloud"
	"github.com/offramp-dev/offramp/lab/internal/scenario"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

const (
	nodePort   = 30080
	clusterTag = "kubernetes.io/cluster/" + stage.ClusterName
)

// No cloud controller runs, so every change in moto is offramp's.
func TestOfframpAgainstMoto(t *testing.T) {
	s := scenario.Bare()
	s.Nodes = 0
	l := start(t, s, stage.WithExternal, stage.Imitated)
	l.CloudController.Pause(true)
	m := startMoto(l)
	binary, err := binaries.Offramp(t.Context(), l.Say)
	must(t, err)

	t.Log("moto's IAM accepts the policy")
	printPolicy := l.Box.Command(t.Context(), binary, "iam-policy", "--cluster-name", stage.ClusterName, "--region", cloud.Region)
	printPolicy.Env = m.env()
	policy, err := printPolicy.Output()
	must(t, err)
	m.call("iam", url.Values{"Version": {"2010-05-08"}, "Action": {"CreatePolicy"}, "PolicyName": {"offramp"}, "PolicyDocument": {string(policy)}}, "PolicyId")

	ids := m.call("ec2", url.Values{"Version": {"2016-11-15"}, "Action": {"RunInstances"}, "ImageId": {"ami-12345678"}, "MinCount": {"3"}, "MaxCount": {"3"}}, "instanceId")
	slices.Sort(ids)
	for n, id := range ids {
		l.addNode(scenario.NodeName(n+1), providerID(id))
	}
	subnet := m.call("ec2", url.Values{"Version": {"2016-11-15"}, "Action": {"DescribeSubnets"}}, "subnetId")[0]
	m.addService("clb", nodePort, m.createClassic(subnet, ids))
	m.addService("nlb", nodePort+1, m.createNetwork(subnet, ids))

	addresses, err := l.Box.Addresses(t.Context(), 2)
	must(t, err)
	settings, err := l.Box.Write("settings.yaml", fmt.Appendf(nil, "{stopHook: {listen: %q}, holds: {causeGrace: 1s}}", addresses[1]))
	must(t, err)
	run := l.Box.Command(t.Context(), binary, "run", "--cluster-name", stage.ClusterName, "--kubeconfig", l.Kubeconfig, "--config", settings,
		"--listen", addresses[0], "--webhooks=false", "--leader-elect=false", "--settle", "2s")
	run.Env = m.env()
	offramp, err := l.Box.Start("offramp", run)
	must(t, err)
	eventually(t, func(ctx context.Context) error {
		healthy, err := l.Kubectl(ctx, "get", "balancers", "-o", "jsonpath={.items[*].status.healthy}")
		if healthy != "3 3" {
			return fmt.Errorf("offramp counts %q healthy targets, not 3 in each of two balancers (%w; %w)", healthy, err, offramp.Err())
		}
		return nil
	})

	t.Log("a cordoned node leaves both balancers")
	l.kubectl("cordon node-1")
	m.awaitMembers(ids[1:])
	l.kubectl("wait departures --all --for=jsonpath={.status.phase}=Released --timeout=60s")
	l.kubectl("wait departures --all --for=jsonpath={.status.release.reason}=Drained --timeout=5s")

	t.Log("and comes back once it is uncordoned")
	l.kubectl("uncordon node-1")
	m.awaitMembers(ids)
	must(t, offramp.Err())
	if log, _ := os.ReadFile(l.Box.LogPath("offramp")); bytes.Contains(log, []byte(`"level":"ERROR"`)) {
		t.Errorf("offramp logged an error:\n%s", log)
	}
}

type moto struct {
	lab
	config   aws.Config
	classic  *elb.Client
	v2       *elbv2.Client
	groupARN *string
}

func startMoto(l lab) *moto {
	ctx := l.t.Context()
	path, err := binaries.Moto(ctx, func(sentence string) { l.t.Log(sentence) })
	must(l.t, err)
	addresses, err := l.Box.Addresses(ctx, 1)
	must(l.t, err)
	config := awsConfig("http://"+addresses[0], cloud.AccessKeyID)
	m := &moto{lab: l, config: config, classic: elb.NewFromConfig(config), v2: elbv2.NewFromConfig(config)}
	host, port, _ := net.SplitHostPort(addresses[0])
	cmd := l.Box.Command(ctx, path, "--host", host, "--port", port)
	cmd.Env = append(m.env(), "HOME="+l.Box.Path())
	process, err := l.Box.Start("moto", cmd)
	must(l.t, err)
	must(l.t, process.Await(ctx, time.Minute, func(ctx context.Context) error {
		_, err := m.classic.DescribeLoadBalancers(ctx, &elb.DescribeLoadBalancersInput{})
		return err
	}))
	return m
}

// env has the stand-in's dummy keys. Of a variable's two values, the later one counts.
func (m *moto) env() []string {
	return append(m.Cloud.Env(), "AWS_ENDPOINT_URL="+*m.config.BaseEndpoint)
}

// call spares the project an SDK client that only this test would need. It returns the texts of an element of the reply.
func (m *moto) call(service string, form url.Values, element string) (texts []string) {
	m.t.Helper()
	ctx, cancel := context.WithTimeout(m.t.Context(), time.Minute)
	defer cancel()
	body := form.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, *m.config.BaseEndpoint, strings.NewReader(body))
	must(m.t, err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	// moto tells the services apart by the signature's scope.
	keys := aws.Credentials{AccessKeyID: cloud.AccessKeyID, SecretAccessKey: cloud.SecretAccessKey}
	must(m.t, v4.NewSigner().SignHTTP(ctx, keys, request, fmt.Sprintf("%x", sha256.Sum256([]byte(body))), service, cloud.Region, time.Now()))
	response, err := http.DefaultClient.Do(request)
	must(m.t, err)
	defer func() { _ = response.Body.Close() }()
	reply, err := io.ReadAll(response.Body)
	must(m.t, err)
	for _, match := range regexp.MustCompile("<"+element+">([^<]+)<").FindAllSubmatch(reply, -1) {
		texts = append(texts, string(match[1]))
	}
	if response.StatusCode != http.StatusOK || len(texts) == 0 {
		m.t.Fatalf("%s gives %s and no %s: %s", form.Get("Action"), response.Status, element, reply)
	}
	return texts
}

func (m *moto) createClassic(subnet string, ids []string) (hostname string) {
	ctx, name := m.t.Context(), new("clb")
	created, err := m.classic.CreateLoadBalancer(ctx, &elb.CreateLoadBalancerInput{
		LoadBalancerName: name, Subnets: []string{subnet}, Tags: []elbtypes.Tag{{Key: new(clusterTag), Value: new("owned")}},
		Listeners: []elbtypes.Listener{{Protocol: new("TCP"), LoadBalancerPort: 80, InstancePort: aws.Int32(nodePort)}},
	})
	must(m.t, err)
	// Without connection draining, a cordon alone leaves the node in.
	_, err = m.classic.ModifyLoadBalancerAttributes(ctx, &elb.ModifyLoadBalancerAttributesInput{
		LoadBalancerName: name, LoadBalancerAttributes: &elbtypes.LoadBalancerAttributes{ConnectionDraining: &elbtypes.ConnectionDraining{Enabled: true, Timeout: aws.Int32(10)}},
	})
	must(m.t, err)
	for _, id := range ids {
		_, err := m.classic.RegisterInstancesWithLoadBalancer(ctx, &elb.RegisterInstancesWithLoadBalancerInput{LoadBalancerName: name, Instances: []elbtypes.Instance{{InstanceId: &id}}})
		must(m.t, err)
	}
	return *created.DNSName
}

func (m *moto) createNetwork(subnet string, ids []string) (hostname string) {
	ctx, tags := m.t.Context(), []types.Tag{{Key: new(clusterTag), Value: new("owned")}}
	balancers, err := m.v2.CreateLoadBalancer(ctx, &elbv2.CreateLoadBalancerInput{Name: new("nlb"), Type: types.LoadBalancerTypeEnumNetwork, Subnets: []string{subnet}, Tags: tags})
	must(m.t, err)
	b := balancers.LoadBalancers[0]
	groups, err := m.v2.CreateTargetGroup(ctx, &elbv2.CreateTargetGroupInput{
		Name: new("nlb"), Protocol: types.ProtocolEnumTcp, Port: aws.Int32(nodePort + 1), TargetType: types.TargetTypeEnumInstance, VpcId: b.VpcId, Tags: tags,
	})
	must(m.t, err)
	m.groupARN = groups.TargetGroups[0].TargetGroupArn
	_, err = m.v2.CreateListener(ctx, &elbv2.CreateListenerInput{
		LoadBalancerArn: b.LoadBalancerArn, Protocol: types.ProtocolEnumTcp, Port: aws.Int32(80),
		DefaultActions: []types.Action{{Type: types.ActionTypeEnumForward, TargetGroupArn: m.groupARN}},
	})
	must(m.t, err)
	for _, id := range ids {
		_, err := m.v2.RegisterTargets(ctx, &elbv2.RegisterTargetsInput{TargetGroupArn: m.groupARN, Targets: []types.TargetDescription{{Id: &id, Port: aws.Int32(nodePort + 1)}}})
		must(m.t, err)
	}
	return *b.DNSName
}

func (m *moto) addService(name string, port int, hostname string) {
	const manifest = "{apiVersion: v1, kind: Service, metadata: {name: %s, namespace: default}, spec: {type: LoadBalancer, ports: [{port: 80, nodePort: %d}]}}"
	must(m.t, m.Apply(m.t.Context(), fmt.Sprintf("---\n"+manifest, name, port)))
	m.kubectl(fmt.Sprintf(`patch service %s --subresource=status -p {"status":{"loadBalancer":{"ingress":[{"hostname":%q}]}}}`, name, hostname))
}

// awaitMembers takes sorted ids.
func (m *moto) awaitMembers(want []string) {
	m.t.Helper()
	eventually(m.t, func(ctx context.Context) error {
		balancers, err := m.classic.DescribeLoadBalancers(ctx, &elb.DescribeLoadBalancersInput{})
		must(m.t, err)
		health, err := m.v2.DescribeTargetHealth(ctx, &elbv2.DescribeTargetHealthInput{TargetGroupArn: m.groupARN})
		must(m.t, err)
		var classic, network []string
		for _, instance := range balancers.LoadBalancerDescriptions[0].Instances {
			classic = append(classic, *instance.InstanceId)
		}
		for _, target := range health.TargetHealthDescriptions {
			network = append(network, *target.Target.Id)
		}
		slices.Sort(classic)
		slices.Sort(network)
		if !slices.Equal(classic, want) || !slices.Equal(network, want) {
			return fmt.Errorf("the Classic balancer has %v and the NLB %v; want %v", classic, network, want)
		}
		return nil
	})
}
