package controlplane

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	admin             = "lab-admin"
	controllerManager = "system:kube-controller-manager"
	scheduler         = "system:kube-scheduler"

	// serviceAddress is that of the Service kubernetes, by which pods reach the API server.
	serviceAddress = "10.96.0.1"

	tokensFile     = "tokens.csv"
	signingKeyFile = "service-accounts.key"
	certFile       = "certs/tls.crt"
	keyFile        = "certs/tls.key"
)

func (c *ControlPlane) writeCredentials(host string) error {
	certificate, key, err := cert.GenerateSelfSignedCertKey(host, []net.IP{net.ParseIP(serviceAddress)}, nil)
	if err != nil {
		return err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	c.caBundle = certificate
	c.tokens = map[string]string{admin: rand.Text(), controllerManager: rand.Text(), scheduler: rand.Text()}
	tokens := fmt.Sprintf("%s,%s,1,system:masters\n%s,%s,2\n%s,%s,3\n",
		c.tokens[admin], admin, c.tokens[controllerManager], controllerManager, c.tokens[scheduler], scheduler)

	var errs []error
	for name, content := range map[string][]byte{certFile: certificate, keyFile: key, signingKeyFile: signingKey, tokensFile: []byte(tokens)} {
		_, err := c.box.Write(name, content)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// KubeconfigAs writes a kubeconfig with the rights of a user and no others, and returns its path.
func (c *ControlPlane) KubeconfigAs(user string, groups ...string) (string, error) {
	return c.writeKubeconfig(strings.ReplaceAll(user, ":", "-"), clientcmdapi.AuthInfo{Impersonate: user, ImpersonateGroups: groups})
}

// KubeconfigWith writes a kubeconfig that has a ServiceAccount's token, and returns its path.
func (c *ControlPlane) KubeconfigWith(name, token string) (string, error) {
	return c.writeKubeconfig(name, clientcmdapi.AuthInfo{Token: token})
}

func (c *ControlPlane) writeKubeconfig(name string, user clientcmdapi.AuthInfo) (string, error) {
	user.Token = cmp.Or(user.Token, c.tokens[admin])
	content, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"lab": {Server: "https://" + c.address, CertificateAuthorityData: c.caBundle}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: &user},
		Contexts:       map[string]*clientcmdapi.Context{"lab": {Cluster: "lab", AuthInfo: name}},
		CurrentContext: "lab",
	})
	if err != nil {
		return "", err
	}
	return c.box.Write(name+".kubeconfig", content)
}
