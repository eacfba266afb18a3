package cloud

import (
	"math/rand/v2"
	"slices"
	"time"
)

const (
	queueName = "lab-notices"
	// QueueURL is that of the account's one queue. The SDK sends it in the body, and calls the endpoint.
	QueueURL = "https://sqs." + Region + ".amazonaws.com/" + accountID + "/" + queueName
	queueARN = "arn:aws:sqs:" + Region + ":" + accountID + ":" + queueName

	// reappearing is one in how many deleted messages comes once more.
	reappearing = 10
)

// queue is a standard one: it delivers at least once, and in any order.
type queue struct {
	messages []*queued
	deleted  int
	// hooksSent picks each lifecycle message's format in turn.
	hooksSent int
}

type queued struct {
	id, body    string
	sent        time.Time
	hiddenUntil time.Time
	receives    int
	// receipt is the newest. An older one deletes nothing, and is no error.
	receipt    string
	reappeared bool
}

// CreateQueue makes the queue, and sends every later event of the account to it.
func (c *Cloud) CreateQueue() {
	defer c.lock()()
	c.queue = &queue{}
	c.sendTestNotification()
}

// Send puts a message in the queue, if there is one.
func (c *Cloud) Send(body string) {
	defer c.lock()()
	c.send(body)
}

// Queued counts the messages that have not been deleted.
func (c *Cloud) Queued() int {
	defer c.lock()()
	if c.queue == nil {
		return 0
	}
	return len(c.queue.messages)
}

func (c *Cloud) send(body string) {
	if c.queue != nil {
		c.queue.messages = append(c.queue.messages, &queued{id: uuid(), body: body, sent: c.now})
	}
}

func (q *queue) receive(now time.Time, most int, hidden time.Duration) (received []queued) {
	for _, i := range rand.Perm(len(q.messages)) { //nolint:gosec // an order needs no secrecy
		if m := q.messages[i]; len(received) < most && !now.Before(m.hiddenUntil) {
			m.hiddenUntil, m.receipt = now.Add(hidden), randomHex(64)
			m.receives++
			received = append(received, *m)
		}
	}
	return received
}

func (q *queue) delete(receipt string) {
	q.messages = slices.DeleteFunc(q.messages, func(m *queued) bool {
		if m.receipt != receipt {
			return false
		}
		if q.deleted++; q.deleted%reappearing == 0 && !m.reappeared {
			m.reappeared, m.hiddenUntil = true, time.Time{}
			return false
		}
		return true
	})
}
