---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: departures.offramp.dev
spec:
  group: offramp.dev
  names:
    kind: Departure
    listKind: DepartureList
    plural: departures
    singular: departure
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.subject.kind
      name: Kind
      type: string
    - jsonPath: .spec.subject.name
      name: Subject
      type: string
    - jsonPath: .status.cause
      name: Cause
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .status.verdict
      name: Verdict
      type: string
    - jsonPath: .status.deadline
      name: Deadline
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Departure is one node or one pod on its way out of its load balancers.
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
            description: DepartureSpec says what leaves, and why.
            properties:
              causes:
                description: Causes are the standing reasons to leave. With none left,
                  the departure is undone.
                items:
                  description: Cause is one reason for a departure.
                  properties:
                    ceiling:
                      description: Ceiling is when this cause's hold ends, whatever
                        has happened by then.
                      format: date-time
                      pattern: ^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-](0\d|1[0-4]):[0-5]\d)$
                      type: string
                    controller:
                      description: |-
                        Controller is the UID of a workload controller that keeps asking to delete
                        the pod. The pod is latched as its choice, and it is told when to ask again.
                      maxLength: 64
                      type: string
                    evictor:
                      description: Evictor is Remover if left out.
                      enum:
                      - Remover
                      - Offramp
                      type: string
                    finishBy:
                      description: |-
                        FinishBy is how long past the ceiling offramp may hold a node that it drains, for the pods of
                        the namespaces that are allowed long jobs.
                      format: date-time
                      pattern: ^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-](0\d|1[0-4]):[0-5]\d)$
                      type: string
                    floor:
                      description: FloorClass says how much of a balancer must stay
                        healthy for a cause.
                      enum:
                      - All
                      - Half
                      - One
                      type: string
                    gateBy:
                      description: GateBy is when the gate opens for a remover that
                        would give up by the ceiling. A stop hook can wait on.
                      format: date-time
                      pattern: ^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-](0\d|1[0-4]):[0-5]\d)$
                      type: string
                    graceSeconds:
                      description: |-
                        GraceSeconds is the grace period that an evictor asks for, where that is shorter than the pod's own. The stop
                        hook may then be cut short, so the gate holds the pod to the end.
                      format: int64
                      type: integer
                    limit:
                      description: Limit is when the remover stops waiting, if it
                        ever does. No extension goes past it.
                      format: date-time
                      pattern: ^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-](0\d|1[0-4]):[0-5]\d)$
                      type: string
                    postponedAt:
                      description: PostponedAt is up to when the ceiling allows for
                        the time that a PodDisruptionBudget has blocked the departure.
                      format: date-time
                      pattern: ^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-](0\d|1[0-4]):[0-5]\d)$
                      type: string
                    since:
                      format: date-time
                      pattern: ^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-](0\d|1[0-4]):[0-5]\d)$
                      type: string
                    type:
                      description: |-
                        CauseType names a cause. It is a key and a label: what a cause does follows
                        from its other fields, so readers must accept types that they do not know.
                      maxLength: 63
                      pattern: ^[A-Z][A-Za-z0-9]*$
                      type: string
                    withNode:
                      description: WithNode is set on a pod's cause that stands for
                        as long as its node is being removed.
                      type: boolean
                  required:
                  - floor
                  - since
                  - type
                  type: object
                  x-kubernetes-validations:
                  - message: a cause with floor One needs a ceiling, so that its hold
                      ends
                    rule: self.floor != 'One' || has(self.ceiling)
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              extendedUntil:
                description: ExtendedUntil moves every earlier ceiling to this time,
                  or to its cause's limit.
                format: date-time
                pattern: ^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-](0\d|1[0-4]):[0-5]\d)$
                type: string
              subject:
                description: Subject names the node or pod that leaves.
                properties:
                  kind:
                    description: SubjectKind is the kind of object that leaves.
                    enum:
                    - Node
                    - Pod
                    type: string
                  name:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                    type: string
                  namespace:
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  uid:
                    description: UID tells the subject from a later object of the
                      same name.
                    maxLength: 64
                    minLength: 1
                    type: string
                required:
                - kind
                - name
                - uid
                type: object
                x-kubernetes-validations:
                - message: the subject cannot be changed
                  rule: self == oldSelf
                - message: a Pod needs a namespace, and a Node has none
                  rule: (self.kind == 'Pod') == has(self.__namespace__)
            required:
            - subject
            type: object
          status:
            description: DepartureStatus is what the leader has seen and done.
            properties:
              balancers:
                description: Balancers has those that a granted claim leaves out,
                  each with the state of its own claim.
                items:
                  description: |-
                    BalancerClaim is the claim on one balancer that the node or pod cannot leave with the others. It is Blocked, Proposed
                    or Refused. Once it is confirmed, it becomes part of the departure's claim.
                  properties:
                    at:
                      format: date-time
                      type: string
                    balancer:
                      description: Balancer is left out where it has not been found.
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
                    message:
                      maxLength: 2048
                      type: string
                    reason:
                      description: Reason is a stable word for programs. Readers must
                        accept new ones.
                      maxLength: 63
                      type: string
                    service:
                      description: Service is NAMESPACE/NAME. It is set only in place
                        of Balancer.
                      maxLength: 127
                      type: string
                    state:
                      description: ClaimState is how far a claim has come.
                      enum:
                      - Blocked
                      - Proposed
                      - Confirmed
                      - Refused
                      - Revoked
                      type: string
                    targets:
                      description: Targets has those that are proposed.
                      items:
                        description: TargetStatus follows one claimed target.
                        properties:
                          arrivedAfterStop:
                            description: ArrivedAfterStop counts those that it opened,
                              or tried to open, after that.
                            format: int32
                            type: integer
                          balancer:
                            description: BalancerRef names a balancer, as AWS knows
                              it.
                            properties:
                              id:
                                description: ID is a Classic balancer's name, or a
                                  target group's ARN.
                                maxLength: 512
                                type: string
                              kind:
                                description: BalancerKind is the kind of AWS load
                                  balancer.
                                enum:
                                - CLB
                                - NLB
                                - ALB
                                type: string
                            required:
                            - id
                            - kind
                            type: object
                          counted:
                            description: |-
                              Counted is set if the target was capacity, or about to be, when claimed. It stays in
                              the floor's denominator.
                            type: boolean
                          decidedBy:
                            description: Decider is what set the end of the wait for
                              a target.
                            enum:
                            - Evidence
                            - Timer
                            type: string
                          deregisteredAt:
                            description: DeregisteredAt is when AWS was first seen
                              to report the target as leaving.
                            format: date-time
                            type: string
                          drainedAt:
                            format: date-time
                            type: string
                          drainedEarly:
                            description: DrainedEarly is set if no connection was
                              left, so that the rest of AWS's draining time was not
                              waited for.
                            type: boolean
                          dueAt:
                            description: DueAt is when the target is expected to give
                              no more reason to wait. A Classic balancer may drain
                              sooner.
                            format: date-time
                            type: string
                          id:
                            description: ID is an instance's id or an IP address.
                            maxLength: 63
                            type: string
                          idleSince:
                            description: |-
                              IdleSince is since when the target has been seen failing its health check,
                              with no pod behind it, beside a healthy target.
                            format: date-time
                            type: string
                          lagMillis:
                            description: |-
                              LagMillis is how long the traffic went on after AWS had reported the target as leaving or unhealthy.
                              It is left out where that says nothing of the balancer, as with too little traffic.
                            format: int32
                            type: integer
                          lastInZone:
                            description: |-
                              LastInZone is set if cross-zone balancing is off and no other target served the
                              zone. Clients then keep the zone's address for a while, which adds to settle.
                            type: boolean
                          lastTrafficAt:
                            description: LastTrafficAt is when the balancer last sent
                              it a new connection or, where it reuses them, a request.
                            format: date-time
                            type: string
                          openAtStop:
                            description: OpenAtStop counts the balancer's connections
                              that were open when the node or pod was let go.
                            format: int32
                            type: integer
                          owed:
                            description: Owed is set while an undo would have to register
                              the target again.
                            type: boolean
                          port:
                            description: Port is left out on a Classic balancer, where
                              an instance has none.
                            format: int32
                            type: integer
                          quietAt:
                            description: QuietAt is when settle is over, or later
                              if a witness still sees traffic. It may lie ahead.
                            format: date-time
                            type: string
                          restoringAt:
                            description: RestoringAt is when the undo began, or last
                              met our exclusion label. Only a later read can show
                              it done.
                            format: date-time
                            type: string
                          returns:
                            description: Returns counts how often someone else registered
                              the target in mid-wait.
                            format: int32
                            type: integer
                          state:
                            description: TargetState is how far one target has come.
                            enum:
                            - Registered
                            - Draining
                            - Quiet
                            - Drained
                            - Restoring
                            - Restored
                            type: string
                          watchEnded:
                            description: WatchEnded is set once the receipt is final.
                            type: boolean
                          witness:
                            description: Witness is left out where none was asked.
                            maxLength: 63
                            type: string
                        required:
                        - balancer
                        - id
                        - state
                        type: object
                      maxItems: 256
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - at
                  - reason
                  - state
                  type: object
                maxItems: 1024
                type: array
                x-kubernetes-list-type: atomic
              catchUp:
                description: CatchUp is the time that kube-proxy gets, after an outage
                  of the API server, to learn of a pod's departure.
                properties:
                  limit:
                    description: Limit is set once the pod has stopped. No further
                      outage moves Until past it.
                    format: date-time
                    type: string
                  until:
                    description: Until is when kube-proxy is taken to be current again.
                    format: date-time
                    type: string
                required:
                - until
                type: object
              cause:
                description: Cause is the one that says most of why the subject leaves.
                  It outlasts the causes' withdrawal.
                maxLength: 63
                pattern: ^[A-Z][A-Za-z0-9]*$
                type: string
              claim:
                description: Claim is for every balancer that is not in Balancers.
                properties:
                  at:
                    format: date-time
                    type: string
                  message:
                    maxLength: 2048
                    type: string
                  reason:
                    description: Reason is a stable word for programs. Readers must
                      accept new ones.
                    maxLength: 63
                    type: string
                  state:
                    description: ClaimState is how far a claim has come.
                    enum:
                    - Blocked
                    - Proposed
                    - Confirmed
                    - Refused
                    - Revoked
                    type: string
                required:
                - at
                - reason
                - state
                type: object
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
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              deadline:
                description: Deadline is when every hold ends at the latest. Only
                  a long job can keep a node past it.
                format: date-time
                type: string
              exposure:
                description: Exposure is set, in place of a claim, where offramp only
                  observes.
                properties:
                  seconds:
                    description: |-
                      Seconds is for how long after StoppedAt some balancer still sent to a target or, with no witness, may have.
                      It is final once the departure is Done.
                    format: int32
                    type: integer
                  stoppedAt:
                    description: StoppedAt is when the subject stopped serving, as
                      far as the cluster shows that.
                    format: date-time
                    type: string
                  targets:
                    description: Targets has those that were in use until then.
                    items:
                      description: ExposedTarget is one target that nobody took out
                        in time.
                      properties:
                        arrivedAfterStop:
                          description: ArrivedAfterStop counts those that it opened,
                            or tried to open, after that.
                          format: int32
                          type: integer
                        balancer:
                          description: BalancerRef names a balancer, as AWS knows
                            it.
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
                        decidedBy:
                          description: Decider is what set the end of the wait for
                            a target.
                          enum:
                          - Evidence
                          - Timer
                          type: string
                        id:
                          description: ID is an instance's id or an IP address.
                          maxLength: 63
                          type: string
                        lagMillis:
                          description: |-
                            LagMillis is how long the traffic went on after AWS had reported the target as leaving or unhealthy.
                            It is left out where that says nothing of the balancer, as with too little traffic.
                          format: int32
                          type: integer
                        lastTrafficAt:
                          description: LastTrafficAt is when the balancer last sent
                            it a new connection or, where it reuses them, a request.
                          format: date-time
                          type: string
                        leftAt:
                          description: LeftAt is when it was first seen not to be
                            healthy.
                          format: date-time
                          type: string
                        openAtStop:
                          description: OpenAtStop counts the balancer's connections
                            that were open when the node or pod was let go.
                          format: int32
                          type: integer
                        port:
                          description: Port is left out on a Classic balancer, where
                            an instance has none.
                          format: int32
                          type: integer
                        until:
                          description: Until is one settle after that, or when another
                            pod took it over.
                          format: date-time
                          type: string
                        watchEnded:
                          description: WatchEnded is set once the receipt is final.
                          type: boolean
                        witness:
                          description: Witness is left out where none was asked.
                          maxLength: 63
                          type: string
                      required:
                      - balancer
                      - id
                      type: object
                    maxItems: 2048
                    type: array
                    x-kubernetes-list-type: atomic
                  unknown:
                    description: Unknown is set if the targets of some balancer could
                      not be told, so that Seconds may be too low.
                    type: boolean
                type: object
              finishedAt:
                format: date-time
                type: string
              gateOpenedAt:
                description: |-
                  GateOpenedAt is when the pod's eviction or deletion was first allowed. Its
                  stop hook may go on waiting after that.
                format: date-time
                type: string
              hardDeadline:
                description: HardDeadline is when AWS takes the instance, whatever
                  we do. It is read from the Node's notices.
                format: date-time
                type: string
              hook:
                description: |-
                  LifecycleHook is our Auto Scaling hook, seen holding the instance. It is part
                  of the status so that whoever may create a Departure cannot set a hard
                  deadline or name an instance.
                properties:
                  cause:
                    description: Cause is why Auto Scaling terminates the instance,
                      in its own words.
                    maxLength: 1024
                    type: string
                  completedAt:
                    format: date-time
                    type: string
                  group:
                    maxLength: 255
                    type: string
                  groupAtZero:
                    description: GroupAtZero is set if the group wants no instance
                      at all, and so launches none in this one's place.
                    type: boolean
                  hardDeadline:
                    description: HardDeadline is the earliest time at which the hook's
                      global timeout can end.
                    format: date-time
                    type: string
                  name:
                    maxLength: 255
                    type: string
                required:
                - group
                - hardDeadline
                - name
                type: object
              instanceID:
                description: InstanceID is that node's EC2 instance, read from its
                  providerID.
                maxLength: 63
                type: string
              isolatedAt:
                description: IsolatedAt is when offramp began to take a pod that cannot
                  wait by itself out of its Services.
                format: date-time
                type: string
              message:
                maxLength: 2048
                type: string
              nodeName:
                description: NodeName is the node that leaves, or the one that runs
                  the pod that leaves.
                maxLength: 253
                type: string
              observedGeneration:
                format: int64
                type: integer
              outage:
                description: Outage is set while the hold is heading for one.
                properties:
                  at:
                    format: date-time
                    type: string
                  of:
                    description: Of is the workload that goes down, as in shop/cart.
                    maxLength: 320
                    type: string
                required:
                - at
                - of
                type: object
              phase:
                description: Phase is the step that a departure has reached.
                enum:
                - Waiting
                - Deregistering
                - Draining
                - Evicting
                - Released
                - Done
                - Cancelled
                type: string
              phaseSince:
                format: date-time
                type: string
              pods:
                description: Pods has those of a node that offramp drains itself.
                items:
                  description: PodRecord is what became of one pod of a node that
                    offramp drained.
                  properties:
                    endedAt:
                      description: EndedAt is when it was first seen to have ended.
                      format: date-time
                      type: string
                    graceSeconds:
                      format: int64
                      type: integer
                    longJob:
                      description: LongJob is set if it was left to run to its end.
                      type: boolean
                    name:
                      maxLength: 253
                      type: string
                    namespace:
                      maxLength: 63
                      type: string
                    outcome:
                      description: Outcome is how a pod ended. Readers must accept
                        new ones.
                      maxLength: 63
                      type: string
                    replacements:
                      description: Replacements is a label selector for the pods that
                        take its place, if it was Ready and any will.
                      maxLength: 512
                      type: string
                    toldToStopAt:
                      description: ToldToStopAt is when it was evicted or deleted,
                        by anyone. GraceSeconds is how long it then had.
                      format: date-time
                      type: string
                    uid:
                      description: |-
                        UID is a type that holds unique ID values, including UUIDs.  Because we
                        don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                        intent and helps make sure that UIDs and names do not get conflated.
                      maxLength: 64
                      type: string
                  required:
                  - name
                  - namespace
                  - uid
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              putBackAt:
                description: PutBackAt is when the targets last had to be put back,
                  because a balancer had too few others.
                format: date-time
                type: string
              reason:
                description: Reason is what the departure waits for or, once it has
                  finished, its outcome.
                maxLength: 63
                type: string
              release:
                description: Release says when and why the last hold was ended.
                properties:
                  at:
                    format: date-time
                    type: string
                  message:
                    maxLength: 2048
                    type: string
                  reason:
                    description: Reason is a stable word for programs. Readers must
                      accept new ones.
                    maxLength: 63
                    type: string
                required:
                - at
                - reason
                type: object
              replacement:
                description: Replacement is a pod that would take over from the held
                  one, but cannot start.
                properties:
                  name:
                    maxLength: 253
                    type: string
                  problem:
                    description: Problem follows its name, as in "is unschedulable".
                    maxLength: 128
                    type: string
                  scheduler:
                    description: Scheduler has the scheduler's own words, for one
                      that is unschedulable.
                    maxLength: 2048
                    type: string
                required:
                - name
                - problem
                type: object
              risk:
                description: Risk says when and why the verdict became AtRisk.
                properties:
                  at:
                    format: date-time
                    type: string
                  message:
                    maxLength: 2048
                    type: string
                  reason:
                    description: Reason is a stable word for programs. Readers must
                      accept new ones.
                    maxLength: 63
                    type: string
                required:
                - at
                - reason
                type: object
              stoppedAt:
                description: StoppedAt is when the pod was told to stop or went, or
                  the node was left to its remover.
                format: date-time
                type: string
              targets:
                items:
                  description: TargetStatus follows one claimed target.
                  properties:
                    arrivedAfterStop:
                      description: ArrivedAfterStop counts those that it opened, or
                        tried to open, after that.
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
                    counted:
                      description: |-
                        Counted is set if the target was capacity, or about to be, when claimed. It stays in
                        the floor's denominator.
                      type: boolean
                    decidedBy:
                      description: Decider is what set the end of the wait for a target.
                      enum:
                      - Evidence
                      - Timer
                      type: string
                    deregisteredAt:
                      description: DeregisteredAt is when AWS was first seen to report
                        the target as leaving.
                      format: date-time
                      type: string
                    drainedAt:
                      format: date-time
                      type: string
                    drainedEarly:
                      description: DrainedEarly is set if no connection was left,
                        so that the rest of AWS's draining time was not waited for.
                      type: boolean
                    dueAt:
                      description: DueAt is when the target is expected to give no
                        more reason to wait. A Classic balancer may drain sooner.
                      format: date-time
                      type: string
                    id:
                      description: ID is an instance's id or an IP address.
                      maxLength: 63
                      type: string
                    idleSince:
                      description: |-
                        IdleSince is since when the target has been seen failing its health check,
                        with no pod behind it, beside a healthy target.
                      format: date-time
                      type: string
                    lagMillis:
                      description: |-
                        LagMillis is how long the traffic went on after AWS had reported the target as leaving or unhealthy.
                        It is left out where that says nothing of the balancer, as with too little traffic.
                      format: int32
                      type: integer
                    lastInZone:
                      description: |-
                        LastInZone is set if cross-zone balancing is off and no other target served the
                        zone. Clients then keep the zone's address for a while, which adds to settle.
                      type: boolean
                    lastTrafficAt:
                      description: LastTrafficAt is when the balancer last sent it
                        a new connection or, where it reuses them, a request.
                      format: date-time
                      type: string
                    openAtStop:
                      description: OpenAtStop counts the balancer's connections that
                        were open when the node or pod was let go.
                      format: int32
                      type: integer
                    owed:
                      description: Owed is set while an undo would have to register
                        the target again.
                      type: boolean
                    port:
                      description: Port is left out on a Classic balancer, where an
                        instance has none.
                      format: int32
                      type: integer
                    quietAt:
                      description: QuietAt is when settle is over, or later if a witness
                        still sees traffic. It may lie ahead.
                      format: date-time
                      type: string
                    restoringAt:
                      description: RestoringAt is when the undo began, or last met
                        our exclusion label. Only a later read can show it done.
                      format: date-time
                      type: string
                    returns:
                      description: Returns counts how often someone else registered
                        the target in mid-wait.
                      format: int32
                      type: integer
                    state:
                      description: TargetState is how far one target has come.
                      enum:
                      - Registered
                      - Draining
                      - Quiet
                      - Drained
                      - Restoring
                      - Restored
                      type: string
                    watchEnded:
                      description: WatchEnded is set once the receipt is final.
                      type: boolean
                    witness:
                      description: Witness is left out where none was asked.
                      maxLength: 63
                      type: string
                  required:
                  - balancer
                  - id
                  - state
                  type: object
                maxItems: 2048
                type: array
                x-kubernetes-list-type: atomic
              timeline:
                description: Timeline holds the latest transitions, oldest first.
                items:
                  description: Moment is something that happened, and why.
                  properties:
                    at:
                      format: date-time
                      type: string
                    message:
                      maxLength: 2048
                      type: string
                    reason:
                      description: Reason is a stable word for programs. Readers must
                        accept new ones.
                      maxLength: 63
                      type: string
                  required:
                  - at
                  - reason
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              turn:
                description: Turn is a node's time for moving its pods. Only so many
                  nodes have one at once.
                properties:
                  endedAt:
                    description: EndedAt is when the pods were Ready elsewhere, or
                      the deadline came.
                    format: date-time
                    type: string
                  startedAt:
                    format: date-time
                    type: string
                required:
                - startedAt
                type: object
              verdict:
                description: Verdict says whether requests may have been lost. Every
                  finished departure has one. AtRisk is final.
                enum:
                - Clean
                - AtRisk
                - Cancelled
                type: string
              workload:
                description: Workload is that of a pod, as in deployment/cart.
                maxLength: 320
                type: string
            type: object
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .status.phase
    served: true
    storage: true
    subresources:
      status: {}
