// Command ingressd is the controller of the lab's ingress image. It runs real
// nginx, and stops it in the order in which ingress-nginx's controller does.
// Under the name plain-proxy, it is an application that serves by itself. Under the name backend, it is what
// another proxy forwards to.
package main

import (
	"context"
	"flag"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"
)

// The slow response is that of the simulated nginx.
const config = `
daemon off;
pid /tmp/nginx.pid;
worker_processes 1;
events {}
http {
  access_log off;
  client_body_temp_path /tmp; proxy_temp_path /tmp; fastcgi_temp_path /tmp; uwsgi_temp_path /tmp; scgi_temp_path /tmp;
  server {
    listen 80;
    location / { return 200 "ok\n"; }
    location /slow { proxy_pass http://127.0.0.1:10254; proxy_buffering off; }
  }
}`

func main() {
	switch filepath.Base(os.Args[0]) {
	case "plain-proxy":
		plain()
	case "backend":
		handleRequests()
		check((&http.Server{Addr: "127.0.0.1:8000", ReadHeaderTimeout: time.Minute}).ListenAndServe())
	default:
		controlNginx()
	}
}

func handleRequests() {
	http.HandleFunc("/slow", slow)
	http.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
}

func controlNginx() {
	before := flag.Int("shutdown-grace-period", 0, "seconds from SIGTERM until nginx is told to quit")
	after := flag.Int("post-shutdown-grace-period", 10, "seconds from the end of nginx to the exit")
	flag.Parse()
	terminated, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)

	check(os.WriteFile("/tmp/nginx.conf", []byte(config), 0o600)) //nolint:gosec // the container's own /tmp
	nginx := exec.CommandContext(context.Background(), "nginx", "-e", "stderr", "-c", "/tmp/nginx.conf")
	nginx.Stderr = os.Stderr
	check(nginx.Start())

	http.HandleFunc("/slow", slow)
	http.HandleFunc("/healthz", func(w http.ResponseWriter, _ *http.Request) {
		if _, err := os.Stat("/tmp/nginx.pid"); err != nil || terminated.Err() != nil {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	go func() { check((&http.Server{Addr: ":10254", ReadHeaderTimeout: 10 * time.Second}).ListenAndServe()) }()

	<-terminated.Done()
	time.Sleep(time.Duration(*before) * time.Second)
	check(nginx.Process.Signal(syscall.SIGQUIT))
	check(nginx.Wait())
	time.Sleep(time.Duration(*after) * time.Second)
}

func slow(w http.ResponseWriter, r *http.Request) {
	length, _ := time.ParseDuration(r.URL.Query().Get("for"))
	w.Header().Set("Content-Length", "12")
	for range 3 {
		_, _ = io.WriteString(w, "ok\n")
		_ = http.NewResponseController(w).Flush()
		time.Sleep(length / 3)
	}
	_, _ = io.WriteString(w, "ok\n")
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
