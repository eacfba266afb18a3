package removers

import (
	"context"
	"encoding/json"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/offramp-dev/offramp/lab/internal/sandbox"
	"github.com/offramp-dev/offramp/lab/internal/stage"
)

// instances is the other end of the cloud provider in tools/karpenter. A NodeClaim has the name of its node.
type instances struct {
	lab     Removers
	address string
	// launchTime is a time.Duration.
	launchTime atomic.Int64
}

type instance struct {
	Claim      string `json:"claim"`
	ProviderID string `json:"providerID"`
}

func serveInstances(ctx context.Context, st *stage.Stage) (*instances, error) {
	listener, err := sandbox.Listen(ctx)
	if err != nil {
		return nil, err
	}
	i, mux := &instances{lab: Removers{st}, address: "http://" + listener.Addr().String()}, http.NewServeMux()
	for pattern, act := range map[string]func(context.Context, string) ([]instance, error){
		"PUT /{claim}": i.launch, "DELETE /{claim}": i.terminate,
		"GET /": func(context.Context, string) ([]instance, error) { return i.running(st.Nodes()...), nil },
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			found, err := act(r.Context(), r.PathValue("claim"))
			if err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
				return
			}
			_ = json.NewEncoder(w).Encode(found)
		})
	}
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }()
	return i, nil
}

func (i *instances) running(nodes ...string) (found []instance) {
	for _, node := range nodes {
		if !i.lab.Cloud.Terminated(i.lab.InstanceID(node)) {
			found = append(found, instance{node, i.lab.ProviderID(node)})
		}
	}
	return found
}

// launch has nothing to do for a node that exists.
func (i *instances) launch(ctx context.Context, node string) ([]instance, error) {
	if i.lab.InstanceID(node) == "" {
		i.lab.Tell("Karpenter launches %s.", node)
		if err := sandbox.Sleep(ctx, time.Duration(i.launchTime.Load())); err != nil {
			return nil, err
		}
		if err := i.lab.ScaleOut(ctx, node, true); err != nil {
			return nil, err
		}
	}
	return i.running(node), nil
}

func (i *instances) terminate(_ context.Context, node string) ([]instance, error) {
	found := i.running(node)
	if len(found) == 0 {
		return nil, nil
	}
	i.lab.Tell("Karpenter terminates %s.", node)
	return found, i.lab.Cloud.Terminate(i.lab.InstanceID(node))
}
