package v1alpha1

// Marks that offramp sets, and removes again.
const (
	// Finalizer keeps a Departure until its changes are undone.
	Finalizer = "offramp.dev/undo"

	// ExclusionValue is our value of the Node label
	// node.kubernetes.io/exclude-from-external-load-balancers. It is not a
	// boolean, so every cloud controller excludes the node and we can tell our
	// label from anyone else's.
	ExclusionValue = "offramp"

	// EvictingTaint marks a node that offramp drains itself. cluster-autoscaler
	// does not replace a node that carries a taint with this prefix.
	EvictingTaint = "status-taint.cluster-autoscaler.kubernetes.io/offramp"

	// OwedAnnotationPrefix, followed by a Departure's UID, names a Node
	// annotation that holds a JSON list of TargetRef: the registrations that we
	// owe. It outlives the loss of the Departure.
	OwedAnnotationPrefix = "owed.offramp.dev/"

	// PreviousCostAnnotation keeps a latched pod's own pod-deletion-cost. It is
	// empty if the pod had none.
	PreviousCostAnnotation = "offramp.dev/previous-deletion-cost"

	// GateOpenAnnotation is written to a held pod once it may be deleted. The
	// write itself is the point: it makes the ReplicaSet try again at once.
	GateOpenAnnotation = "offramp.dev/gate-open"

	// ReplacedAnnotation is on a pod that was taken from its ReplicaSet, so that
	// a replacement starts. It holds what is needed to give it back, as JSON.
	ReplacedAnnotation = "offramp.dev/replaced"

	// IsolatedAnnotation is on a pod that was taken out of its Services, ahead of its termination. It holds the time,
	// and the labels that were removed for that, as JSON.
	IsolatedAnnotation = "offramp.dev/isolated"

	// IsolatedLabel is on such a pod if offramp would not find it by its remaining labels.
	IsolatedLabel = "offramp.dev/isolated"

	// ControllerLabel on a Departure has the UID of the workload controller that wants its pod deleted.
	ControllerLabel = "offramp.dev/controller"

	// DelayDeletionAnnotation has cluster-autoscaler wait before it deletes a node that it has drained.
	DelayDeletionAnnotation = "delay-deletion.cluster-autoscaler.kubernetes.io/offramp"

	// NoticesAnnotation holds, as JSON, the notices that the agent sees in its instance's metadata.
	NoticesAnnotation = "offramp.dev/notices"
	// QueuedNoticesAnnotation holds, in the same form, those that came through the queue.
	QueuedNoticesAnnotation = "offramp.dev/queued-notices"

	// ScaleInProtectedAnnotation is on a Node whose instance we have protected from scale-in.
	ScaleInProtectedAnnotation = "offramp.dev/scale-in-protected"

	// NodeServing is the type of the Node condition that says whether the node can really serve.
	NodeServing = "offramp.dev/Serving"

	// PlaceholderLabel marks the pod that keeps a drain from returning.
	PlaceholderLabel = "offramp.dev/placeholder"

	// PlaceholderRefusedAnnotation is on a node's Departure whose placeholder a policy has refused.
	// The gate then holds the node's other evictions.
	PlaceholderRefusedAnnotation = "offramp.dev/placeholder-refused"

	// OwnEvictionAnnotation marks an Eviction that offramp sent. It counts only from offramp's own account.
	OwnEvictionAnnotation = "offramp.dev/own-eviction"
)

// CordonAnnotation on a Node overrides the cordon setting for that node. Its
// values are "immediately" and "on-drain".
const CordonAnnotation = "offramp.dev/cordon"

// What a workload can put on its pods.
const (
	// ProtectLabel opts a pod in with "true", and out with "false". On a Namespace, it does so for the pods there
	// that are behind a balancer.
	ProtectLabel = "offramp.dev/protect"
	// StopHookAnnotation chooses the pod's stop hook: "shell", "sleep" or "none".
	StopHookAnnotation = "offramp.dev/stop-hook"
	// LetFinishAnnotation, with "true", marks a pod whose work must not be cut short.
	LetFinishAnnotation = "offramp.dev/let-finish"
)

// Annotations on a Service that override a setting for its balancers.
const (
	// SettleAnnotation is a duration, such as "90s".
	SettleAnnotation = "offramp.dev/settle"
	// FloorAnnotation is a number of targets, or a share such as "75%".
	FloorAnnotation = "offramp.dev/floor"
	// ReleaseAtAnnotation is "quiet" or "drained", for nodes and pods alike.
	ReleaseAtAnnotation = "offramp.dev/release-at"
)

// ReleaseAnnotation on a Departure or a Pod, with any value but "false", ends its holds for good.
// On a node's Departure, it ends those of its pods too.
const ReleaseAnnotation = "offramp.dev/release"

// Releases reports whether an object's annotations end its holds.
func Releases(annotations map[string]string) bool {
	value, set := annotations[ReleaseAnnotation]
	return set && value != "false"
}

// The objects in offramp's namespace that the chart does not render.
const (
	// LeaseName is that of the leader's lease.
	LeaseName = "offramp"
	// PauseName is that of the ConfigMap which has offramp stand aside, from its creation and for as
	// long as its key "for" says.
	PauseName = "offramp-pause"
	// ReportName is that of the ConfigMap in which the leader says what is protected.
	ReportName = "offramp-report"
)
