// Package core makes every decision, in pure functions: they take a snapshot of the cluster and of AWS, and say
// what is to be stored and done. Nothing here calls Kubernetes or AWS, or reads a clock.
//
// A departure is one node or pod on its way out of its load balancers. The packages, each using only those above it:
//
//	words    formats the parts of a message
//	model    is the snapshot, its indexes, and a departure's causes, deadlines and waits
//	route    knows how each kind of balancer reaches a node or pod; no other package does
//	claim    decides which departures may take their targets out, and which must put them back
//	target   follows each claimed target out of its balancer, and back in
//	drain    evicts the pods of a node that nobody else drains
//	verdict  says whether requests may have been lost
//	gate     answers the webhooks and the pods' stop hooks
//	plan     puts the stages together, into one departure's next step
//
// Start at plan.Next. The tests in this folder drive all the packages together, against a model of a cluster.
package core
