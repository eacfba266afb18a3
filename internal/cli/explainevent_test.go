package cli

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func explain(t *testing.T, content string) (code int, stdout, stderr string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "message.json")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	var out, errs strings.Builder
	return Main(t.Context(), []string{"offramp", "explain-event", path}, &out, &errs), out.String(), errs.String()
}

const spotEvent = `{
  "source": "aws.ec2", "detail-type": "EC2 Spot Instance Interruption Warning", "time": "2030-01-02T03:04:05Z",
  "detail": {"instance-id": "i-0aaa", "instance-action": "terminate"}
}`

func TestAnEventReadsTheSameHoweverItWasSaved(t *testing.T) {
	const want = "kind:      spot-interruption\ninstances: i-0aaa\ndeadline:  2030-01-02T03:06:05Z\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(spotEvent)
	quoted := strconv.Quote(spotEvent)
	for name, content := range map[string]string{
		"plain": spotEvent, "with a byte-order mark and CRLF": "\ufeff" + strings.ReplaceAll(spotEvent, "\n", "\r\n"), "by PowerShell": utf16,
		"by the AWS CLI": `{"Messages": [{"MessageId": "m", "Body": ` + quoted + `}]}`, "with --query Messages": `[{"Body": ` + quoted + `}]`,
		"with --query for the body": quoted, "by a Lambda function": `{"Records": [{"body": ` + quoted + `}]}`,
	} {
		if code, out, errs := explain(t, content); code != 0 || !strings.HasPrefix(out, want) {
			t.Errorf("%s exits %d:\n%s%s", name, code, out, errs)
		}
	}
}

func TestAnUnreadableEventIsNamedAndTheOthersAreShown(t *testing.T) {
	code, out, errs := explain(t, `{"Messages": [{"Body": "{\n!"}, {"Body": `+strconv.Quote(spotEvent)+`}]}`)
	if code != 1 || !strings.Contains(out, "i-0aaa") || !strings.Contains(errs, "message.json: message 1: line 2: it is not JSON") {
		t.Errorf("it exits %d:\n%s%s", code, out, errs)
	}
}

func TestAnEventCannotSteerTheTerminal(t *testing.T) {
	if _, out, _ := explain(t, strings.Replace(spotEvent, "terminate", `\u001b[2J\n`, 1)); !strings.Contains(out, `detail:    \x1b[2J\n`) {
		t.Errorf("it prints %q", out)
	}
}
