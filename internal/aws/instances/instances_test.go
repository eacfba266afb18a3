package instances

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
)

// The call itself is tested against the AWS stand-in, in lab/suite.
func TestTheEndpointIsThatOfTheRegionsPartition(t *testing.T) {
	t.Setenv("AWS_ENDPOINT_URL_EC2", "")
	for region, want := range map[string]string{
		"eu-west-1": "https://ec2.eu-west-1.amazonaws.com", "cn-north-1": "https://ec2.cn-north-1.amazonaws.com.cn",
		"us-gov-west-1": "https://ec2.us-gov-west-1.amazonaws.com",
	} {
		c := Client{Config: aws.Config{Region: region}}
		if got, err := c.endpoint(t.Context(), autoscaling.NewFromConfig(c.Config).Options()); err != nil || got != want {
			t.Errorf("%s has %s (%v)", region, got, err)
		}
	}
}
