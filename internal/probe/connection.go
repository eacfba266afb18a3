package probe

import (
	"bufio"
	"context"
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
	host   string
	socket net.Conn
	reader *bufio.Reader
	reused bool
}

// outcome is how one request ended. With no failure, it was not dropped.
type outcome struct {
	failure     Failure
	err         error
	reuseClosed bool
	reusable    bool
}

func dial(ctx context.Context, address, id string, deadline time.Time) (*connection, error) {
	dialer := net.Dialer{Deadline: deadline}
	socket, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &connection{id: id, host: address, socket: socket, reader: bufio.NewReader(socket)}, nil
}

func (c *connection) close() { _ = c.socket.Close() }

func (c *connection) get(path string, keepAlive bool, deadline time.Time) outcome {
	if err := c.awaitFirstByte(path, keepAlive, deadline); err != nil {
		if c.reused {
			return failed(CutIdle, err)
		}
		return failed(NoResponse, err)
	}
	c.reused = true

	response, err := http.ReadResponse(c.reader, nil)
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
	return outcome{reusable: !response.Close}
}

func (c *connection) awaitFirstByte(path string, keepAlive bool, deadline time.Time) error {
	if err := c.socket.SetDeadline(deadline); err != nil {
		return err
	}
	persistence := "close"
	if keepAlive {
		persistence = "keep-alive"
	}
	const request = "GET %s HTTP/1.1\r\nHost: %s\r\nConnection: %s\r\n%s: %s\r\n\r\n"
	if _, err := fmt.Fprintf(c.socket, request, path, c.host, persistence, ConnectionHeader, c.id); err != nil {
		return err
	}
	_, err := c.reader.Peek(1)
	return err
}

func failed(failure Failure, err error) outcome {
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		failure = TimedOut
	}
	return outcome{failure: failure, err: err}
}

func orderlyClose(err error) bool { return errors.Is(err, io.EOF) }
