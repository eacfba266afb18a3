package cloud

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
)

// serveHTTP is an ALB's side of one client connection. Each request is routed anew, and the
// connection outlasts any target, so a proxy that closes its own is never seen by the client.
func (b *Balancer) serveHTTP(client net.Conn, port int32, zone string) {
	defer func() { _ = client.Close() }()
	defer context.AfterFunc(b.life, func() { reset(client) })()
	for requests := bufio.NewReader(client); ; {
		request, err := http.ReadRequest(requests)
		if err != nil {
			return
		}
		last := request.Close
		if err := b.exchange(client, request, port, zone); err != nil {
			reset(client)
			return
		}
		if _, err := io.Copy(io.Discard, request.Body); last || err != nil && !errors.Is(err, http.ErrBodyReadAfterClose) {
			return
		}
	}
}

// exchange gives a request to one target, and never tries another. It fails if the response was cut short.
func (b *Balancer) exchange(client net.Conn, request *http.Request, port int32, zone string) error {
	last := request.Close
	ctx, t, targetPort, done := b.beginFlow(port, zone)
	defer done()
	if t == nil {
		return writeStatus(client, http.StatusServiceUnavailable, last)
	}
	dialCtx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	upstream, err := b.cloud.reach(dialCtx, t.instance, targetPort)
	if errors.Is(err, context.DeadlineExceeded) {
		return writeStatus(client, http.StatusGatewayTimeout, last)
	}
	if err != nil {
		return writeStatus(client, http.StatusBadGateway, last)
	}
	context.AfterFunc(ctx, func() { _ = upstream.Close() })

	request.Close = true
	request.Header.Del("Connection")
	if request.Write(upstream) != nil {
		return writeStatus(client, http.StatusBadGateway, last)
	}
	response, err := http.ReadResponse(bufio.NewReader(upstream), request)
	if err != nil {
		return writeStatus(client, http.StatusBadGateway, last)
	}
	defer func() { _ = response.Body.Close() }()
	response.Close = last
	response.Header.Del("Connection")
	if response.ContentLength < 0 {
		response.TransferEncoding = []string{"chunked"}
	}
	return response.Write(client)
}

func writeStatus(client net.Conn, status int, last bool) error {
	persistence := "keep-alive"
	if last {
		persistence = "close"
	}
	const reply = "HTTP/1.1 %d %s\r\nServer: awselb/2.0\r\nConnection: %s\r\nContent-Length: 0\r\n\r\n"
	_, err := fmt.Fprintf(client, reply, status, http.StatusText(status), persistence)
	return err
}
