apiVersion: v2
name: offramp
description: Takes nodes and ingress pods out of their AWS load balancers before they stop
type: application
# A packaged chart has the binary's version in these two.
version: 0.0.0
appVersion: dev
kubeVersion: ">=1.30.0-0"
keywords: [aws, elb, nlb, ingress-nginx, drain]
