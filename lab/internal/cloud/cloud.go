// Package cloud stands in for AWS: Classic, Network and Application Load
// Balancers, Auto Scaling, SQS and the part of EC2 that they need, in up to three zones.
//
// The real SDK talks to it over HTTP on loopback, and its balancers carry real
// TCP. The Go methods play everyone else in the account: they are neither
// counted nor throttled, and are safe for concurrent use.
//
// It only puts its parts together, and tests them as one: model has the resources
// and their traffic, wire has the APIs and their faults, and iam judges a call.
package cloud

import (
	"fmt"

	"github.com/offramp-dev/offramp/lab/internal/cloud/model"
	"github.com/offramp-dev/offramp/lab/internal/cloud/wire"
)

// Cloud is one account in one Region, and its APIs.
type Cloud struct {
	*model.Cloud
	*wire.Server
}

// Start serves the AWS APIs on a loopback port until Close.
func Start(options Options) (*Cloud, error) {
	account, err := model.Start(options)
	if err != nil {
		return nil, err
	}
	server, err := wire.Serve(account)
	if err != nil {
		account.Close()
		return nil, fmt.Errorf("start the AWS stand-in: %w", err)
	}
	return &Cloud{account, server}, nil
}

// Close ends every call, listener, connection and health check.
func (c *Cloud) Close() {
	c.Server.Close()
	c.Cloud.Close()
}
