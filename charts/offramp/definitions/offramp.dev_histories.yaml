---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: histories.offramp.dev
spec:
  group: offramp.dev
  names:
    kind: History
    listKind: HistoryList
    plural: histories
    singular: history
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.namespace
      name: Namespace
      type: string
    - jsonPath: .spec.workload
      name: Workload
      type: string
    - jsonPath: .spec.through
      name: Through
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: History sums up those Departures of one workload's pods for which
          there is no room any more.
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
            description: HistorySpec is written by offramp.
            properties:
              namespace:
                maxLength: 63
                type: string
              summaries:
                description: Summaries has the oldest first.
                items:
                  description: Summary stands for Departures that had one cause and
                    followed each other closely, as those of a rollout do.
                  properties:
                    arrivedAfterStop:
                      description: ArrivedAfterStop adds up the receipts that have
                        that count.
                      format: int32
                      type: integer
                    atRisk:
                      description: AtRisk and Cancelled count the Departures with
                        those verdicts. The others were Clean.
                      format: int32
                      type: integer
                    cancelled:
                      format: int32
                      type: integer
                    cause:
                      description: Cause is empty where summaries with different causes
                        had to be joined.
                      maxLength: 63
                      pattern: ^[A-Z][A-Za-z0-9]*$
                      type: string
                    departures:
                      format: int32
                      type: integer
                    finishedAt:
                      format: date-time
                      type: string
                    risk:
                      description: Risk is that of the first that was AtRisk.
                      properties:
                        at:
                          format: date-time
                          type: string
                        message:
                          maxLength: 2048
                          type: string
                        reason:
                          description: Reason is a stable word for programs. Readers
                            must accept new ones.
                          maxLength: 63
                          type: string
                      required:
                      - at
                      - reason
                      type: object
                    startedAt:
                      format: date-time
                      type: string
                  required:
                  - departures
                  - finishedAt
                  - startedAt
                  type: object
                maxItems: 200
                type: array
                x-kubernetes-list-type: atomic
              through:
                description: Through is when the last Departure finished that is counted
                  here.
                format: date-time
                type: string
              workload:
                description: Workload is as in deployment/cart. It is empty for the
                  namespace's pods that have none.
                maxLength: 320
                type: string
            required:
            - namespace
            - through
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
