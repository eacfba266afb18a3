// Package browser drives Chromium, for the tests of the status page.
package browser

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

const patience = time.Minute

// Browser is one process of Chromium.
type Browser struct {
	ctx context.Context //nolint:containedctx // chromedp keeps the browser in it
}

// Start skips the test where there is no Chromium. That can resolve no name, so it reaches only loopback.
func Start(t *testing.T) Browser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not on PATH")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.WSURLReadTimeout(3*time.Minute), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stopProcess := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	ctx, stopBrowser := chromedp.NewContext(ctx)
	t.Cleanup(func() {
		stopBrowser()
		stopProcess()
	})
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	return Browser{ctx}
}

// Tab shows one page. Each of its methods ends the test if it fails.
type Tab struct {
	t   *testing.T
	ctx context.Context //nolint:containedctx // chromedp keeps the tab in it
}

// Open returns a new tab of that size.
func (b Browser) Open(t *testing.T, url string, width, height int64) Tab {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(b.ctx)
	ctx, cancel := context.WithTimeout(ctx, 5*patience)
	t.Cleanup(func() {
		closeTab()
		cancel()
	})
	tab := Tab{t, ctx}
	tab.do(chromedp.EmulateViewport(width, height), chromedp.Navigate(url))
	return tab
}

func (tab Tab) do(steps ...chromedp.Action[chromedp.Void]) {
	tab.t.Helper()
	if err := chromedp.Do(tab.ctx, steps...); err != nil {
		tab.t.Fatal(err)
	}
}

// Until waits for an expression to hold. In it, $ and $$ find elements, and text is what one shows.
func (tab Tab) Until(expression string) {
	tab.t.Helper()
	script := `(() => { const $ = (s) => document.querySelector(s), $$ = (s) => [...document.querySelectorAll(s)],
		text = (s) => $(s).innerText; return Boolean(` + expression + `) })()`
	for began := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		holds, err := chromedp.Run(tab.ctx, chromedp.Evaluate[bool](script))
		if holds {
			return
		}
		if time.Since(began) > patience {
			shown, _ := chromedp.Run(tab.ctx, chromedp.Evaluate[string]("document.body.innerText"))
			tab.t.Fatalf("%s does not hold (%v). The page shows:\n%.3000s", expression, err, shown)
		}
	}
}

// Shows waits until an element shows each of the texts.
func (tab Tab) Shows(selector string, texts ...string) {
	tab.t.Helper()
	for _, text := range texts {
		tab.Until(fmt.Sprintf("$(%[1]q).checkVisibility() && text(%[1]q).includes(%q)", selector, text))
	}
}

// Click uses the mouse.
func (tab Tab) Click(selector string) {
	tab.t.Helper()
	tab.Until(fmt.Sprintf("$(%q).checkVisibility()", selector))
	tab.do(chromedp.Click(chromedp.CSS(selector)))
}

// Type uses the keyboard. A carriage return is Enter.
func (tab Tab) Type(selector, keys string) {
	tab.t.Helper()
	tab.Until(fmt.Sprintf("$(%q).checkVisibility()", selector))
	tab.do(chromedp.SendKeys(chromedp.CSS(selector), keys))
}

// Save writes a picture of the whole page, as PNG.
func (tab Tab) Save(path string) {
	tab.t.Helper()
	picture, err := chromedp.Run(tab.ctx, chromedp.FullScreenshot(100))
	if err == nil {
		err = os.WriteFile(path, picture, 0o600)
	}
	if err != nil {
		tab.t.Fatal(err)
	}
}
