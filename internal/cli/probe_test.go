package cli_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestProbe(t *testing.T) {
	t.Setenv("KUBECONFIG", os.DevNull)
	broken := filepath.Join(t.TempDir(), "broken")
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := os.Stat(broken); err == nil || r.Host != "shop.example.com" || r.URL.RequestURI() != "/a?b=c" {
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	defer server.Close()
	probe := func(rest ...string) (int, string, string) {
		return runMain(t, append([]string{"probe", server.URL + "/a?b=c", "-k", "-H", "Host: shop.example.com", "--rate=20", "--timeout=30s", "--before=100ms", "--after=100ms"}, rest...)...)
	}
	var report struct {
		Sent, Dropped int
		OK            bool
		Timeline      []struct{ Sent int }
		Marks         []struct{ Text string }
	}
	code, out, errs := probe("--json", "--", "echo", "hello")
	if err := json.Unmarshal([]byte(out), &report); err != nil || code != 0 || errs != "hello\n" || !report.OK || report.Sent == 0 || len(report.Timeline) == 0 || len(report.Marks) != 2 {
		t.Errorf("a sound run gives %d, %s%s", code, out, errs)
	}
	if code, _, errs := probe("--", "false"); code != 3 || !strings.Contains(errs, "the command failed") {
		t.Errorf("a failing command gives %d, %s", code, errs)
	}
	if code, out, _ := probe("--after=1s", "--", "touch", broken); code != 1 || !strings.Contains(out, "serverError: ") || !strings.Contains(out, "a  ") || !strings.ContainsAny(out, "▁▂▃▄▅▆▇█") {
		t.Errorf("drops give %d, %s", code, out)
	}
	if code, _, errs := probe("--", "rm", broken); code != 2 || !strings.Contains(errs, "before the command has run") {
		t.Errorf("a URL that fails already gives %d, %s", code, errs)
	}
	for _, flag := range []string{"--rate=0", "--rate=1001", "--duration=7h", "--timeout=1h", "--header=a\r\nb: c", "--slow-path=a b", "--measure-settle=X", "second-url"} {
		if code, out, _ := probe(flag); code != 2 || out != "" {
			t.Errorf("%q gives %d, %s", flag, code, out)
		}
	}
}
