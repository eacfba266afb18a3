---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: balancers.offramp.dev
spec:
  group: offramp.dev
  names:
    kind: Balancer
    listKind: BalancerList
    plural: balancers
    singular: balancer
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.kind
      name: Kind
      type: string
    - jsonPath: .spec.targetType
      name: Targets
      type: string
    - jsonPath: .spec.source
      name: Source
      type: string
    - jsonPath: .spec.service.namespace
      name: Namespace
      type: string
    - jsonPath: .spec.service.name
      name: Service
      type: string
    - jsonPath: .spec.service.trafficPolicy
      name: Policy
      type: string
    - jsonPath: .status.healthy
      name: Healthy
      type: integer
    - jsonPath: .spec.applied.settle
      name: Settle
      type: string
    - jsonPath: .spec.drainingSeconds
      name: Draining
      type: integer
    - jsonPath: .spec.correction.state
      name: Correction
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Balancer is a Classic Load Balancer, or one target group, that offramp has
          found. offramp writes it; nobody else should.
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
            description: BalancerSpec is how the balancer is set up.
            properties:
              applied:
                description: Applied shows which of offramp's settings apply to a
                  balancer, after its Service's annotations.
                properties:
                  floorPercent:
                    format: int32
                    type: integer
                  floorTargets:
                    description: With neither of these, the floor is half.
                    format: int32
                    type: integer
                  nodeReleaseAt:
                    type: string
                  podReleaseAt:
                    type: string
                  settle:
                    description: Settle is raised by a lag that has been seen to outlast
                      it.
                    type: string
                type: object
              checkSeconds:
                description: CheckSeconds is the time between two health checks, and
                  HealthyChecks how many in a row make a target healthy again.
                format: int32
                type: integer
              correction:
                description: Correction is left out where there is nothing to correct,
                  or the setting correctBalancers is off.
                properties:
                  changes:
                    description: Changes is what a cleanup would undo.
                    items:
                      description: Change is one attribute of a target group, or one
                        annotation of a Service.
                      properties:
                        from:
                          description: From is left out where there was no value.
                          maxLength: 63
                          type: string
                        key:
                          maxLength: 253
                          type: string
                        to:
                          maxLength: 63
                          type: string
                      required:
                      - key
                      - to
                      type: object
                    maxItems: 8
                    type: array
                    x-kubernetes-list-type: atomic
                  message:
                    maxLength: 1024
                    type: string
                  state:
                    description: CorrectionState says how far a correction has come.
                    enum:
                    - Pending
                    - Corrected
                    - Declared
                    - Skipped
                    - Refused
                    - GivenUp
                    type: string
                required:
                - message
                - state
                type: object
              crossZoneOff:
                description: CrossZoneOff is set where each zone's traffic goes only
                  to that zone's targets.
                type: boolean
              drainingSeconds:
                description: |-
                  DrainingSeconds is the connection draining timeout or the deregistration
                  delay. It is 0 where draining is off.
                format: int32
                type: integer
              failOpenBelow:
                description: FailOpenBelow is left out where a target group fails
                  open only with no healthy target.
                properties:
                  percent:
                    description: Percent is of the registered targets.
                    format: int32
                    type: integer
                  targets:
                    format: int32
                    type: integer
                type: object
              healthyChecks:
                format: int32
                type: integer
              id:
                description: ID is a Classic balancer's name, or a target group's
                  ARN.
                maxLength: 512
                type: string
              kind:
                description: BalancerKind is the kind of AWS load balancer.
                enum:
                - CLB
                - NLB
                - ALB
                type: string
              ports:
                description: Ports are the instances' ports that get the traffic.
                  They are kept only where there is no Service.
                items:
                  format: int32
                  type: integer
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              proxyProtocol:
                description: ProxyProtocol is set on a target group that sends it.
                  It is not read of a Classic balancer.
                type: boolean
              resetsUnhealthy:
                description: ResetsUnhealthy is set where a failing health check cuts
                  open connections.
                type: boolean
              service:
                description: Service is left out where the balancer leads to no Service,
                  but to a host port.
                properties:
                  balancers:
                    description: Balancers is how many stand behind the Service's
                      host name, so that a reader can tell when it has seen them all.
                    format: int32
                    type: integer
                  name:
                    type: string
                  namespace:
                    type: string
                  trafficPolicy:
                    description: TrafficPolicy is a Service's externalTrafficPolicy.
                    enum:
                    - Cluster
                    - Local
                    type: string
                  uid:
                    description: |-
                      UID is a type that holds unique ID values, including UUIDs.  Because we
                      don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                      intent and helps make sure that UIDs and names do not get conflated.
                    type: string
                required:
                - name
                - namespace
                - trafficPolicy
                - uid
                type: object
              source:
                description: Source is what led offramp to a balancer.
                enum:
                - Service
                - Binding
                - Group
                - Settings
                type: string
              targetType:
                description: TargetType is AWS's word. Only instance and ip targets
                  are taken out.
                maxLength: 63
                type: string
              traffic:
                description: Traffic is left out where no witness could count it,
                  as with UDP.
                properties:
                  checkPort:
                    description: CheckPort is left out where the health check uses
                      the traffic's port.
                    format: int32
                    type: integer
                  checkSeconds:
                    format: int32
                    type: integer
                  checkSendsData:
                    description: CheckSendsData is set unless the check only opens
                      a connection, and closes it.
                    type: boolean
                  keepsClientAddress:
                    type: boolean
                  loadBalancer:
                    description: LoadBalancer is the name that the descriptions of
                      its network interfaces have.
                    maxLength: 255
                    type: string
                  pooled:
                    description: Pooled is set if the balancer reuses its connections
                      to a target for the requests of any client.
                    type: boolean
                  ports:
                    description: Ports are a Classic balancer's instance ports. Any
                      other target has its own.
                    items:
                      format: int32
                      type: integer
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - loadBalancer
                type: object
              unhealthyAfterSeconds:
                description: |-
                  UnhealthyAfterSeconds is the longest that the health check takes to call a failing target unhealthy.
                  It is 0 where that is not known.
                format: int32
                type: integer
              unhealthyDrainingSeconds:
                description: UnhealthyDrainingSeconds is how long an NLB keeps those
                  connections otherwise.
                format: int32
                type: integer
            required:
            - drainingSeconds
            - id
            - kind
            - source
            - targetType
            type: object
          status:
            description: BalancerStatus is the leader's last successful read.
            properties:
              addresses:
                description: Addresses are the balancer's own, where a witness needs
                  them to leave the cluster's callers out.
                items:
                  type: string
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              healthy:
                format: int32
                type: integer
              lags:
                description: Lags has those of its latest departures, the newest first.
                items:
                  description: Lag is how long a balancer was seen to go on sending
                    to a target that AWS had reported as leaving or unhealthy.
                  properties:
                    lastTrafficAt:
                      format: date-time
                      type: string
                    millis:
                      format: int32
                      type: integer
                    target:
                      description: Target is an instance's id or an IP address.
                      maxLength: 63
                      type: string
                  required:
                  - lastTrafficAt
                  - millis
                  - target
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              members:
                items:
                  description: Member is a target and its health.
                  properties:
                    health:
                      description: Health is a target's state in AWS, in the same
                        words for every kind of balancer.
                      enum:
                      - Initial
                      - Healthy
                      - Unhealthy
                      - Unknown
                      - Draining
                      - Gone
                      type: string
                    id:
                      description: ID is an instance's id or an IP address.
                      maxLength: 63
                      type: string
                    port:
                      description: Port is left out on a Classic balancer, where an
                        instance has none.
                      format: int32
                      type: integer
                    shifted:
                      description: Shifted is set on a healthy target that a zonal
                        shift keeps new connections from.
                      type: boolean
                    since:
                      description: Since is when offramp first saw this health. AWS
                        does not say.
                      format: date-time
                      type: string
                  required:
                  - health
                  - id
                  - since
                  type: object
                maxItems: 10000
                type: array
                x-kubernetes-list-type: atomic
              podNodes:
                description: PodNodes names the nodes that have an endpoint of the
                  Service, where the balancer has instance targets under Local.
                items:
                  type: string
                maxItems: 10000
                type: array
                x-kubernetes-list-type: atomic
              pods:
                description: Pods has the endpoints of the Service, where the balancer
                  has ip targets. A pod with two addresses is there twice.
                items:
                  description: TargetPod is a pod in the namespace of the balancer's
                    Service, and where it runs.
                  properties:
                    address:
                      maxLength: 63
                      type: string
                    name:
                      maxLength: 253
                      type: string
                    nodeName:
                      maxLength: 253
                      type: string
                  required:
                  - address
                  - name
                  - nodeName
                  type: object
                maxItems: 10000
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
