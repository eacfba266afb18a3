package probe

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

// connection speaks HTTP/1.1 itself, because http.Transport silently repeats a
// request that fails on a reused connection.
type connection struct {
	id     string
	config *Config
	socket net.Conn
	reader *bufio.Reader
	reused bool
}

func dial(ctx context.Context, config *Config, id string, deadline time.Time) (*connection, error) {
	dialer := &net.Dialer{Deadline: deadline}
	connect := dialer.DialContext
	if config.TLS != nil {
		connect = (&tls.Dialer{NetDialer: dialer, Config: config.TLS}).DialContext
	}
	socket, err := connect(ctx, "tcp", config.Address)
	if err != nil {
		return nil, err
	}
	return &connection{id: id, config: config, socket: socket, reader: bufio.NewReader(socket)}, nil
}

func (c *connection) close() { _ = c.socket.Close() }

func (c *connection) get(path string, keepAlive bool, deadline time.Time) Result {
	if err := c.awaitFirstByte(path, keepAlive, deadline); err != nil {
		if c.reused {
			return failed(CutIdle, err)
		}
		return failed(NoResponse, err)
	}
	c.reused = true

	response, err := http.ReadResponse(c.reader, nil)
	// Early hints come ahead of the response itself.
	for err == nil && response.StatusCode < http.StatusOK {
		_ = response.Body.Close()
		response, err = http.ReadResponse(c.reader, nil)
	}
	if err != nil {
		return failed(CutResponse, err)
	}
	defer func() { _ = response.Body.Close() }()
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return failed(CutResponse, err)
	}
	if response.StatusCode >= http.StatusInternalServerError {
		return failed(ServerError, errors.New(response.Status))
	}
	return Result{Backend: response.Header.Get(c.config.BackendHeader), reusable: !response.Close}
}

func (c *connection) awaitFirstByte(path string, keepAlive bool, deadline time.Time) error {
	if err := c.socket.SetDeadline(deadline); err != nil {
		return err
	}
	persistence := "close"
	if keepAlive {
		persistence = "keep-alive"
	}
	request := bytes.NewBufferString(fmt.Sprintf("GET %s HTTP/1.1\r\nHost: %s\r\nConnection: %s\r\n%s: %s\r\n",
		path, cmp.Or(c.config.Header.Get("Host"), c.config.Address), persistence, ConnectionHeader, c.id))
	_ = c.config.Header.WriteSubset(request, map[string]bool{"Host": true, "Connection": true})
	if _, err := c.socket.Write(append(request.Bytes(), "\r\n"...)); err != nil {
		return err
	}
	_, err := c.reader.Peek(1)
	return err
}

func failed(failure Failure, err error) Result {
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		failure = TimedOut
	}
	return Result{Failure: failure, Err: err}
}

func orderlyClose(err error) bool { return errors.Is(err, io.EOF) }
