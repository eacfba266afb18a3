package model

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
)

// serveHTTP is an HTTP listener's side of one client connection. Each request is routed anew, and the
// connection outlasts any target, so a proxy that closes its own is never seen by the client.
func (b *Balancer) serveHTTP(client net.Conn, from caller) {
	defer func() { _ = client.Close() }()
	defer context.AfterFunc(b.life, func() { reset(client) })()
	for requests := bufio.NewReader(client); ; {
		request, err := http.ReadRequest(requests)
		if err != nil {
			return
		}
		last := request.Close
		if err := b.exchange(client, request, from); err != nil {
			reset(client)
			return
		}
		if _, err := io.Copy(io.Discard, request.Body); last || err != nil && !errors.Is(err, http.ErrBodyReadAfterClose) {
			return
		}
	}
}

// exchange gives a request to one target, and never tries another. It fails if the response was cut short.
func (b *Balancer) exchange(client net.Conn, request *http.Request, from caller) error {
	last := request.Close
	ctx, f, done := b.beginFlow(from)
	defer done()
	if f.target == nil {
		return writeStatus(client, http.StatusServiceUnavailable, last)
	}
	u, err := b.upstreamFor(ctx, f)
	if errors.Is(err, context.DeadlineExceeded) {
		return writeStatus(client, http.StatusGatewayTimeout, last)
	}
	if err != nil {
		return writeStatus(client, http.StatusBadGateway, last)
	}
	// The flow is cut when it is done, too.
	spare := context.AfterFunc(ctx, u.close)

	request.Close = false
	request.Header.Del("Connection")
	if err := u.send(request); err != nil {
		unlock := b.cloud.lock()
		if ctx.Err() == nil {
			f.note(Loss{ClosedAfter: u.last})
		}
		unlock()
		return writeStatus(client, http.StatusBadGateway, last)
	}
	response, err := http.ReadResponse(u.reader, request)
	if err != nil {
		return writeStatus(client, http.StatusBadGateway, last)
	}
	defer func() { _ = response.Body.Close() }()
	persistent := !response.Close
	response.Close = last
	response.Header.Del("Connection")
	if response.ContentLength < 0 {
		response.TransferEncoding = []string{"chunked"}
	}
	if err := response.Write(client); err != nil {
		return err
	}
	defer b.cloud.lock()()
	if persistent && spare() {
		u.last = request.Header
		b.keep(f.target, u)
	}
	return nil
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
