// Package owners holds the lab, and offramp, to AWS code that others wrote: the real cloud
// controller manager, and moto. Its tests need the build tag owners; make e2e-owners runs them.
package owners
