// Package core makes every decision, in pure functions: they take a snapshot of the cluster and of AWS, and say
// what is to be stored and done. Nothing here calls Kubernetes or AWS, or reads a clock.
//
// A departure is one node or pod on its way out of its load balancers. The packages, each using only those above it:
//
//	words    formats the parts of a message
//	model    is the snapshot, its indexes, and a departure's causes, deadlines and waits
//	route    knows how each kind of balancer reaches a node or pod; no other package does
//	evidence says what follows from the traffic that a node's agent has seen
//	claim    decides which departures may take their targets out, and which must put them back
//	target   follows each claimed target out of its balancer, and back in
//	drain    evicts the pods of a node that nobody else drains
//	verdict  says whether requests may have been lost
//	gate     answers the webhooks and the pods' stop hooks
//	correct  decides on the AWS defaults that offramp changes on a balancer
//	plan     puts the stages together, into one departure's next step
//
// The words that they share:
//
//	cause    why a node or pod leaves. Its floor class says how sure that is: All is only an early sign, Half is a
//	         cordon, and One is a real removal
//	floor    the healthy targets that a balancer must keep: half for a cordon, and one for a removal
//	claim    a departure's right, under the floor, to take its targets out
//	owner    the controller that registers a balancer's targets, such as the cloud controller
//	settle   how long AWS may still send new connections to a target that has left; after that the target is quiet
//	witness  the agent on a departing target's node, which counts the balancer's traffic to it
//	hold     any way of making a remover wait: the gate, a placeholder pod, a pod's stop hook, or a lifecycle hook
//	put back to register again what a claim took out
//	latch    the lowest deletion cost, which makes a ReplicaSet choose the pod that is being held
//	isolate  to take a pod out of its Services, by its labels
//	gate     the webhook that refuses an eviction or a deletion
//	release  the end of all holds: the drain returns, the lifecycle hook completes, or the pod stops
//	ceiling  when a cause's hold ends, whatever has happened
//	turn     a node's time for moving its pods, in a drain of offramp's own
//
// Start at plan.Next. The tests in this folder drive all the packages together, against a model of a cluster.
package core
