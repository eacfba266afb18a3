package main

import (
	"context"
	"errors"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// plain closes its listener at SIGTERM, and gives requests 10 s to finish. With an argument it is the preStop, which
// takes a second.
func plain() {
	if len(os.Args) > 1 {
		time.Sleep(time.Second)
		return
	}
	terminated, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	handleRequests()
	serve := func(address string) *http.Server {
		server := &http.Server{Addr: address, ReadHeaderTimeout: time.Minute}
		go func() {
			if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
				check(err)
			}
		}()
		return server
	}
	requests, probes := serve(":80"), serve(":8080")

	<-terminated.Done()
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	_, _ = probes.Close(), requests.Shutdown(ctx)
}
