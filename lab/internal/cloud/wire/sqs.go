package wire

import (
	"crypto/md5" //nolint:gosec // SQS's checksum
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/offramp-dev/offramp/lab/internal/cloud/model"
)

const sqsAPI version = "2012-11-05"

const (
	sqsTarget    = "AmazonSQS."
	largestBatch = 10
)

var queueActions = []string{"ReceiveMessage", "DeleteMessage", "DeleteMessageBatch"}

type queueRequest struct {
	QueueURL, ReceiptHandle                     string
	MaxNumberOfMessages, VisibilityTimeout      *int
	WaitTimeSeconds                             int
	MessageSystemAttributeNames, AttributeNames []string
	Entries                                     []struct{ ID, ReceiptHandle string }
}

type queueReply struct {
	Messages   []queueMessage `json:",omitempty"`
	Successful []queueEntry   `json:",omitempty"`
	Failed     []queueEntry   `json:",omitempty"`
	Type       string         `json:"__type,omitempty"`
	Message    string         `json:"message,omitempty"`
}

type queueMessage struct {
	ID                             string `json:"MessageId"`
	ReceiptHandle, Body, MD5OfBody string
	Attributes                     map[string]string `json:",omitempty"`
}

type queueEntry struct {
	ID          string `json:"Id"`
	Code        string `json:",omitempty"`
	SenderFault bool   `json:",omitempty"`
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	action, isQueue := strings.CutPrefix(r.Header.Get("X-Amz-Target"), sqsTarget)
	if !isQueue {
		s.serveQuery(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/x-amz-json-1.0")
	reply, err := s.serveQueue(r, action)
	if err != nil {
		if err.Code == "QueueDoesNotExist" {
			w.Header().Set("X-Amzn-Query-Error", "AWS.SimpleQueueService.NonExistentQueue;Sender")
		}
		w.WriteHeader(err.status())
		reply = queueReply{Type: "com.amazonaws.sqs#" + err.Code, Message: err.Message}
	}
	_ = json.NewEncoder(w).Encode(reply) // fails only when the client has gone
}

func (s *Server) serveQueue(r *http.Request, action string) (reply queueReply, refusal *apiError) {
	var request queueRequest
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return reply, refuse("InvalidParameterValue", "%v", err)
	}
	if err := s.admitToQueue(action, request.QueueURL, r.Header.Get("Authorization")); err != nil {
		return reply, err
	}
	if !s.passStalls(r, action, BeforeEffect) {
		panic(http.ErrAbortHandler)
	}
	if action == "ReceiveMessage" {
		return s.receiveMessages(r, request)
	}
	if action == "DeleteMessage" {
		s.cloud.DeleteMessage(request.ReceiptHandle)
		return reply, nil
	}
	if len(request.Entries) == 0 || len(request.Entries) > largestBatch {
		return reply, refuse("TooManyEntriesInBatchRequest", "A batch has from 1 to %d entries.", largestBatch)
	}
	for _, entry := range request.Entries {
		if entry.ReceiptHandle == "" {
			reply.Failed = append(reply.Failed, queueEntry{ID: entry.ID, Code: "ReceiptHandleIsInvalid", SenderFault: true})
			continue
		}
		s.cloud.DeleteMessage(entry.ReceiptHandle)
		reply.Successful = append(reply.Successful, queueEntry{ID: entry.ID})
	}
	return reply, nil
}

func (s *Server) admitToQueue(action, url, authorization string) *apiError {
	defer s.lock()()
	s.calls[action]++
	switch {
	case !signedBy(authorization, AccessKeyID):
		return refuse("InvalidClientTokenId", "The security token included in the request is invalid.")
	case !slices.Contains(queueActions, action):
		return refuse("InvalidAction", "Could not find operation %s", action)
	case !s.cloud.HasQueue() || url != model.QueueURL:
		return refuse("QueueDoesNotExist", "The specified queue does not exist.")
	}
	if err := s.expired(sqsAPI, action); err != nil {
		return err
	}
	if err := s.authorize(sqsAPI, strings.TrimSuffix(action, "Batch"), query{}); err != nil {
		return err
	}
	return s.injectedFailure(action)
}

func (s *Server) receiveMessages(r *http.Request, request queueRequest) (reply queueReply, refusal *apiError) {
	most, hidden := 1, 30
	if request.MaxNumberOfMessages != nil {
		most = *request.MaxNumberOfMessages
	}
	if request.VisibilityTimeout != nil {
		hidden = *request.VisibilityTimeout
	}
	if most < 1 || most > largestBatch || hidden < 0 || hidden > 43200 || request.WaitTimeSeconds < 0 || request.WaitTimeSeconds > 20 {
		return reply, refuse("InvalidParameterValue", "MaxNumberOfMessages, VisibilityTimeout or WaitTimeSeconds is out of range.")
	}
	wanted := slices.Concat(request.MessageSystemAttributeNames, request.AttributeNames)
	for end := time.Now().Add(time.Duration(request.WaitTimeSeconds) * time.Second); ; {
		received := s.cloud.Receive(most, time.Duration(hidden)*time.Second)
		for _, m := range received {
			reply.Messages = append(reply.Messages, deliver(m, wanted))
		}
		if len(received) > 0 || !time.Now().Before(end) {
			return reply, nil
		}
		select {
		case <-r.Context().Done():
			return reply, nil
		case <-time.After(tick):
		}
	}
}

func deliver(m model.Message, wanted []string) queueMessage {
	attributes := map[string]string{}
	for name, value := range map[string]string{"SentTimestamp": strconv.FormatInt(m.Sent.UnixMilli(), 10), "ApproximateReceiveCount": strconv.Itoa(m.Receives)} {
		if slices.Contains(wanted, name) || slices.Contains(wanted, "All") {
			attributes[name] = value
		}
	}
	return queueMessage{ID: m.ID, ReceiptHandle: m.Receipt, Body: m.Body, MD5OfBody: fmt.Sprintf("%x", md5.Sum([]byte(m.Body))), Attributes: attributes} //nolint:gosec // SQS's checksum
}
