package notice

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

const (
	// batchSize and longPoll are the most that SQS allows.
	batchSize = 10
	longPoll  = 20 * time.Second
	// hiddenFor is short, because a message that we leave may be another cluster's spot notice.
	hiddenFor = 5 * time.Second
)

// Delivery is a message that has been received, and not yet read.
type Delivery struct {
	ID, Body string
	// SentAt is when it entered the queue.
	SentAt  time.Time
	receipt string
}

// Queue is one SQS queue.
type Queue struct {
	api         *sqs.Client
	url         string
	callTimeout time.Duration
}

// NewQueue takes the queue's region, or an empty one for that of config.
func NewQueue(config aws.Config, url, region string, callTimeout time.Duration) *Queue {
	if region != "" {
		config.Region = region
	}
	return &Queue{api: sqs.NewFromConfig(config), url: url, callTimeout: callTimeout}
}

// Receive waits for up to ten messages. Each comes again unless it is deleted.
func (q *Queue) Receive(ctx context.Context) ([]Delivery, error) {
	ctx, cancel := context.WithTimeout(ctx, longPoll+q.callTimeout)
	defer cancel()
	reply, err := q.api.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl: &q.url, MaxNumberOfMessages: batchSize,
		WaitTimeSeconds: int32(longPoll / time.Second), VisibilityTimeout: int32(hiddenFor / time.Second),
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameSentTimestamp},
	})
	if err != nil {
		return nil, fmt.Errorf("receive from %s: %w", q.url, err)
	}
	deliveries := make([]Delivery, len(reply.Messages))
	for i, m := range reply.Messages {
		deliveries[i] = Delivery{
			ID: aws.ToString(m.MessageId), Body: aws.ToString(m.Body), receipt: aws.ToString(m.ReceiptHandle),
		}
		if sent, err := strconv.ParseInt(m.Attributes[string(types.MessageSystemAttributeNameSentTimestamp)], 10,
			64); err == nil {
			deliveries[i].SentAt = time.UnixMilli(sent)
		}
	}
	return deliveries, nil
}

// Delete takes some of what one Receive returned.
func (q *Queue) Delete(ctx context.Context, deliveries []Delivery) error {
	if len(deliveries) == 0 {
		return nil
	}
	input := &sqs.DeleteMessageBatchInput{QueueUrl: &q.url}
	for i, d := range deliveries {
		input.Entries = append(
			input.Entries, types.DeleteMessageBatchRequestEntry{Id: new(strconv.Itoa(i)), ReceiptHandle: &d.receipt})
	}
	ctx, cancel := context.WithTimeout(ctx, q.callTimeout)
	defer cancel()
	reply, err := q.api.DeleteMessageBatch(ctx, input)
	if err == nil {
		for _, failed := range reply.Failed {
			err = errors.Join(err, fmt.Errorf("%s: %s", aws.ToString(failed.Code), aws.ToString(failed.Message)))
		}
	}
	if err != nil {
		return fmt.Errorf("delete from %s: %w", q.url, err)
	}
	return nil
}
