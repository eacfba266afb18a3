package controlplane

import (
	"crypto/rand"
	"errors"
	"fmt"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	admin             = "lab-admin"
	controllerManager = "system:kube-controller-manager"
	scheduler         = "system:kube-scheduler"

	tokensFile     = "tokens.csv"
	signingKeyFile = "service-accounts.key"
	certFile       = "certs/tls.crt"
	keyFile        = "certs/tls.key"
)

func (c *ControlPlane) writeCredentials() error {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		return err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	c.CABundle, c.CertDir = certificate, c.box.Path("certs")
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

// WriteKubeconfig writes a kubeconfig for whoever has the token, and returns its path.
func (c *ControlPlane) WriteKubeconfig(name, token string) (string, error) {
	content, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"lab": {Server: "https://" + c.address, CertificateAuthorityData: c.CABundle}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"lab": {Cluster: "lab", AuthInfo: name}},
		CurrentContext: "lab",
	})
	if err != nil {
		return "", err
	}
	return c.box.Write(name+".kubeconfig", content)
}
