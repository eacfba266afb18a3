package model

import (
	"math/rand/v2"
	"slices"
	"time"
)

const (
	queueName = "lab-notices"
	// QueueURL is that of the account's one queue. The SDK sends it in the body, and calls the endpoint.
	QueueURL = "https://sqs." + Region + ".amazonaws.com/" + AccountID + "/" + queueName
	// QueueARN is what a policy names.
	QueueARN = "arn:aws:sqs:" + Region + ":" + AccountID + ":" + queueName

	// reappearing is one in how many deleted messages comes once more.
	reappearing = 10
)

// queue is a standard one: it delivers at least once, and in any order.
type queue struct {
	messages []*Message
	deleted  int
	// hooksSent picks each lifecycle message's format in turn.
	hooksSent int
}

// Message is one in the queue.
type Message struct {
	ID, Body    string
	Sent        time.Time
	hiddenUntil time.Time
	Receives    int
	// Receipt is the newest. An older one deletes nothing, and is no error.
	Receipt    string
	reappeared bool
}

// CreateQueue makes the queue, and sends every later event of the account to it.
func (c *Cloud) CreateQueue() {
	defer c.lock()()
	c.queue = &queue{}
	c.sendTestNotification()
}

// HasQueue reports whether it has been made.
func (c *Cloud) HasQueue() bool {
	defer c.lock()()
	return c.queue != nil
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
		c.queue.messages = append(c.queue.messages, &Message{ID: UUID(), Body: body, Sent: c.now})
	}
}

// Receive hides the messages that it returns for so long. The queue must exist, as for DeleteMessage.
func (c *Cloud) Receive(most int, hidden time.Duration) (received []Message) {
	defer c.lock()()
	q, now := c.queue, c.now
	for _, i := range rand.Perm(len(q.messages)) { //nolint:gosec // an order needs no secrecy
		if m := q.messages[i]; len(received) < most && !now.Before(m.hiddenUntil) {
			m.hiddenUntil, m.Receipt = now.Add(hidden), randomHex(64)
			m.Receives++
			received = append(received, *m)
		}
	}
	return received
}

// DeleteMessage takes the receipt of a message.
func (c *Cloud) DeleteMessage(receipt string) {
	defer c.lock()()
	q := c.queue
	q.messages = slices.DeleteFunc(q.messages, func(m *Message) bool {
		if m.Receipt != receipt {
			return false
		}
		if q.deleted++; q.deleted%reappearing == 0 && !m.reappeared {
			m.reappeared, m.hiddenUntil = true, time.Time{}
			return false
		}
		return true
	})
}
