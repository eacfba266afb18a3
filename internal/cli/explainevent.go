package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/offramp-dev/offramp/internal/aws/notice"
	"github.com/offramp-dev/offramp/internal/settings/input"
)

func explainEventCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "explain-event FILE",
		Short: "Show how a message of the queue is read",
		Long: "Show how a message of the queue is read: its kind, its instances and its deadline. " +
			"FILE can be - for standard input.\n" +
			"It holds a message's body, or what aws sqs receive-message printed. " +
			"The exit code is 1 if a message cannot be read.",
		Example: "  aws sqs receive-message --queue-url \"$URL\" --visibility-timeout 0 | offramp explain-event -",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("explain-event takes one file, or - for standard input")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			text, err := input.Read(args[0], cmd.InOrStdin())
			if err != nil {
				return err
			}
			if err := explainEvents(cmd.OutOrStdout(), text); err != nil {
				return fmt.Errorf("%s: %w", input.Name(args[0]), err)
			}
			return nil
		},
	}
}

// explainEvents goes on after a message that it cannot read, as the controller does.
func explainEvents(out io.Writer, text []byte) (faults error) {
	bodies, separator := messageBodies(text), ""
	for i, body := range bodies {
		m, err := notice.ParseMessage([]byte(body))
		if err == nil {
			_, err = io.WriteString(out, separator+explanation(m))
			separator = "\n"
		}
		if err != nil && len(bodies) > 1 {
			err = fmt.Errorf("message %d: %w", i+1, err)
		}
		faults = errors.Join(faults, err)
	}
	return faults
}

// messageBodies unwraps what the AWS CLI prints, with or without --query, and what a Lambda function logs.
func messageBodies(text []byte) (bodies []string) {
	type message struct{ Body string }
	var wrapped struct {
		message
		Messages, Records []message
	}
	if json.Unmarshal(text, &wrapped) != nil && json.Unmarshal(text, &wrapped.Messages) != nil {
		_ = json.Unmarshal(text, &wrapped.Body)
	}
	for _, m := range append(append(wrapped.Messages, wrapped.Records...), wrapped.message) {
		if m.Body != "" {
			bodies = append(bodies, m.Body)
		}
	}
	if len(bodies) == 0 {
		return []string{string(text)}
	}
	return bodies
}

func explanation(m notice.Message) string {
	var text strings.Builder
	line := func(name, value string) {
		if value != "" {
			// A message is anyone's text, and must not steer a terminal.
			quoted := strconv.QuoteToGraphic(value)
			fmt.Fprintf(&text, "%-11s%s\n", name+":", quoted[1:len(quoted)-1])
		}
	}
	var deadline time.Time
	var over []string
	for _, id := range m.InstanceIDs {
		if notice := m.Notices[id]; notice.Over {
			over = append(over, id)
		} else {
			deadline = notice.Deadline
		}
	}
	line("kind", string(m.Kind))
	line("instances", cmp.Or(strings.Join(m.InstanceIDs, ", "), "none"))
	line("deadline", cmp.Or(timeOrNothing(deadline), "none"))
	line("sent", timeOrNothing(m.Time))
	line("format", m.Format)
	line("detail", m.Detail)
	line("group", m.Group)
	line("hook", m.Hook)
	line("over for", strings.Join(over, ", "))
	line("effect", effect(m.Kind, len(over) > 0 && len(over) == len(m.InstanceIDs)))
	return text.String()
}

func timeOrNothing(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339)
}

func effect(kind notice.Kind, over bool) string {
	switch {
	case over:
		return "An earlier notice of this kind is called off."
	case kind == notice.KindSpot, kind == notice.KindStateChange:
		return "The node leaves its balancers at once, and is drained."
	case kind == notice.KindMaintenance:
		return "The node is drained from notices.maintenanceLead before the deadline."
	case kind == notice.KindRebalance:
		return "None, unless notices.drainOnRebalance is on."
	case kind == notice.KindTerminationHook:
		return "If the hook is offramp's, the node is drained and the hook completed. Its timeout is the deadline."
	}
	return "None."
}
