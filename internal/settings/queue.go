package settings

import (
	"fmt"
	"regexp"
)

// Queue names the SQS queue of AWS's notices.
type Queue struct {
	// The SQS queue of [AWS's notices](nodes.md#the-queue).
	URL string `yaml:"url"`
	// Leave the messages about other clusters' instances, and malformed ones, in the queue.
	Shared bool `yaml:"shared"`
}

// QueueName is what a queue's URL says. Region is empty if its host names none.
type QueueName struct {
	Region, Account, Name string
}

var (
	queueURL    = regexp.MustCompile(`^https?://([^/@\s]+)/([0-9]{12})/([A-Za-z0-9_-]{1,80}(?:\.fifo)?)$`)
	queueRegion = regexp.MustCompile(`(?:^|\.)([a-z]{2,4}(?:-[a-z]+){1,2}-[0-9]{1,2})\.`)
)

// Parse returns the zero name where no queue is set.
func (q Queue) Parse() (name QueueName, err error) {
	if q.URL == "" {
		return name, nil
	}
	parts := queueURL.FindStringSubmatch(q.URL)
	if parts == nil {
		return name, fmt.Errorf("queue.url (--queue-url) cannot be %.200q; write the queue's URL, "+
			"such as https://sqs.eu-west-1.amazonaws.com/111122223333/offramp", q.URL)
	}
	name.Account, name.Name = parts[2], parts[3]
	if region := queueRegion.FindStringSubmatch(parts[1]); region != nil {
		name.Region = region[1]
	}
	return name, nil
}
