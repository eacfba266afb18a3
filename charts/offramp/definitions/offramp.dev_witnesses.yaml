---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: witnesses.offramp.dev
spec:
  group: offramp.dev
  names:
    kind: Witness
    listKind: WitnessList
    plural: witnesses
    singular: witness
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.nodeName
      name: Node
      type: string
    - jsonPath: .status.at
      name: Reported
      type: date
    - jsonPath: .status.problem
      name: Problem
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Witness asks the agent on a node to watch the traffic of one Departure's targets, and has its reports.
          It has the Departure's name, and exists only for as long as a target is watched.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: WitnessSpec is the leader's to write.
            properties:
              nodeName:
                maxLength: 253
                type: string
              watches:
                items:
                  description: Watch says how to tell one target's traffic from all
                    else that reaches its node.
                  properties:
                    address:
                      description: Address and Ports are where the balancer sends
                        to.
                      maxLength: 63
                      type: string
                    balancer:
                      description: BalancerRef names a balancer, as AWS knows it.
                      properties:
                        id:
                          description: ID is a Classic balancer's name, or a target
                            group's ARN.
                          maxLength: 512
                          type: string
                        kind:
                          description: BalancerKind is the kind of AWS load balancer.
                          enum:
                          - CLB
                          - NLB
                          - ALB
                          type: string
                      required:
                      - id
                      - kind
                      type: object
                    checkSeconds:
                      format: int32
                      type: integer
                    checks:
                      description: Checks is how many health checks are expected on
                        these ports in each CheckSeconds.
                      format: int32
                      type: integer
                    countsNew:
                      description: CountsNew is set if a new connection that sends
                        data is traffic, since no health check would.
                      type: boolean
                    countsReuse:
                      description: CountsReuse is set if data on a connection that
                        has been open for a while is traffic.
                      type: boolean
                    due:
                      description: Due is when the leader next needs a report.
                      format: date-time
                      type: string
                    from:
                      description: From has the balancer's own addresses, where the
                        cluster's callers use the same port.
                      items:
                        type: string
                      maxItems: 100
                      type: array
                      x-kubernetes-list-type: atomic
                    id:
                      description: ID is an instance's id or an IP address.
                      maxLength: 63
                      type: string
                    port:
                      description: Port is left out on a Classic balancer, where an
                        instance has none.
                      format: int32
                      type: integer
                    ports:
                      items:
                        format: int32
                        type: integer
                      maxItems: 100
                      type: array
                      x-kubernetes-list-type: atomic
                    publicOnly:
                      description: PublicOnly leaves those callers out where the balancer
                        keeps its clients' addresses.
                      type: boolean
                    stoppedAt:
                      description: StoppedAt is when the node or pod was let go.
                      format: date-time
                      type: string
                  required:
                  - address
                  - balancer
                  - id
                  - ports
                  type: object
                maxItems: 2048
                type: array
                x-kubernetes-list-type: atomic
            required:
            - nodeName
            - watches
            type: object
          status:
            description: WitnessStatus is the agent's to write. The patterns keep
              one node from storing what no reader could list.
            properties:
              at:
                description: At is when the counters were read.
                format: date-time
                pattern: ^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z$
                type: string
              problem:
                description: Problem is why a watch has no report.
                maxLength: 2048
                type: string
              reports:
                items:
                  description: Report is what the agent has seen of one watch.
                  properties:
                    arrivals:
                      description: Arrivals counts the traffic since then.
                      format: int64
                      type: integer
                    arrivedAfterStop:
                      format: int32
                      type: integer
                    balancer:
                      description: BalancerRef names a balancer, as AWS knows it.
                      properties:
                        id:
                          description: ID is a Classic balancer's name, or a target
                            group's ARN.
                          maxLength: 512
                          type: string
                        kind:
                          description: BalancerKind is the kind of AWS load balancer.
                          enum:
                          - CLB
                          - NLB
                          - ALB
                          type: string
                      required:
                      - id
                      - kind
                      type: object
                    countedAt:
                      format: date-time
                      pattern: ^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z$
                      type: string
                    emptyCounts:
                      format: int32
                      type: integer
                    id:
                      description: ID is an instance's id or an IP address.
                      maxLength: 63
                      type: string
                    lastTrafficAt:
                      format: date-time
                      pattern: ^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z$
                      type: string
                    open:
                      description: Open is how many connections were open at CountedAt.
                        EmptyCounts is how many counts in a row have found none.
                      format: int32
                      type: integer
                    openAtStop:
                      description: These are left out until the watch has its StoppedAt.
                      format: int32
                      type: integer
                    pauseMillis:
                      description: PauseMillis is the longest gap between the last
                        few arrivals.
                      format: int32
                      type: integer
                    port:
                      description: Port is left out on a Classic balancer, where an
                        instance has none.
                      format: int32
                      type: integer
                    sighted:
                      description: Sighted is set if the kernel then knew of connections
                        to the target, open or lately closed.
                      type: boolean
                    since:
                      description: Since is when it began to count.
                      format: date-time
                      pattern: ^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}Z$
                      type: string
                  required:
                  - balancer
                  - id
                  - since
                  type: object
                maxItems: 2048
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
