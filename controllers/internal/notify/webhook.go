package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/offramp-dev/offramp/api/v1alpha1"
	"github.com/offramp-dev/offramp/internal/core/words"
	"github.com/offramp-dev/offramp/internal/settings"
	"github.com/offramp-dev/offramp/internal/status/view"
)

// URLVariable holds the receiver's URL. That is a secret, so it is no setting, and is never logged.
const URLVariable = "OFFRAMP_NOTIFY_URL"

const (
	backlog     = 256
	sendTimeout = 5 * time.Second
)

// slackText keeps a name from becoming a link or a mention.
var slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// Notification is what the receiver gets. Slack reads only Text.
type Notification struct {
	Text      string `json:"text"`
	Event     string `json:"event"`
	Cluster   string `json:"cluster"`
	Departure string `json:"departure"`
	Subject   string `json:"subject"`
	Cause     string `json:"cause"`
	Outcome   string `json:"outcome,omitempty"`
}

// Webhook posts notifications from a queue of its own, once each, so that a dead receiver delays nothing.
// A nil one posts none.
type Webhook struct {
	url      string
	settings *settings.Settings
	count    func(result string)
	waiting  chan Notification
}

// NewWebhook returns nil if there is no URL.
func NewWebhook(address string, s *settings.Settings, count func(result string)) (*Webhook, error) {
	if address = strings.TrimSpace(address); address == "" {
		return nil, nil
	}
	if parsed, err := url.Parse(address); err != nil || parsed.Host == "" ||
		parsed.Scheme != "https" && parsed.Scheme != "http" {
		return nil, errors.New(
			URLVariable + " is no http or https URL; correct the Secret that notifications.secretName names")
	}
	return &Webhook{url: address, settings: s, count: count, waiting: make(chan Notification, backlog)}, nil
}

// Moved tells of a departure's start, of an outage that it is heading for, and of its finish or forced release.
func (w *Webhook) Moved(before v1alpha1.DepartureStatus, d *v1alpha1.Departure) {
	if w == nil || d.Status.Exposure != nil {
		return
	}
	status, routine := d.Status, d.Spec.Subject.Kind == v1alpha1.SubjectNode || w.settings.NotifyOfPods
	if before.Phase == "" && routine {
		w.queue(d, "start", fmt.Sprintf("is leaving its load balancers. Cause: %s.", status.Cause))
	}
	if status.Outage != nil && before.Outage == nil {
		w.queue(d, "outage-ahead", "is held. "+words.OutageIn(d, time.Now())+" "+status.Message)
	}
	switch released := before.Release == nil && status.Release != nil; {
	case released && view.Forced(d):
		w.queue(d, "forced-release", "was released by force. "+status.Release.Message)
	case !routine:
	case released:
		w.queue(d, "finish", "is released. "+status.Release.Message)
	case status.Phase == v1alpha1.PhaseCancelled && before.Phase != status.Phase:
		w.queue(d, "finish", "stays, and is put back.")
	}
}

func (w *Webhook) queue(d *v1alpha1.Departure, event, news string) {
	subject := view.SubjectOf(d).String()
	select {
	case w.waiting <- Notification{
		Text: slackText.Replace(fmt.Sprintf("[%s] %s %s", w.settings.ClusterName, subject, news)), Event: event,
		Cluster: w.settings.ClusterName, Departure: d.Name, Subject: subject, Cause: string(d.Status.Cause),
		Outcome: view.Outcome(d),
	}:
	default:
		w.count("dropped")
	}
}

// Start runs on the leader until ctx ends.
func (w *Webhook) Start(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case n := <-w.waiting:
			result := "sent"
			if err := w.post(ctx, n); err != nil {
				result = "failed"
				log.FromContext(ctx).Error(err, "Cannot send a notification", "departure", n.Departure)
			}
			w.count(result)
		}
	}
}

func (w *Webhook) post(ctx context.Context, n Notification) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	body, err := json.Marshal(n)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	if _ = response.Body.Close(); response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("the receiver answered %s", response.Status)
	}
	return nil
}

func withoutURL(err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return urlErr.Err
	}
	return err
}
