// Package browsertest opens local HTML files in headless Chromium, for tests.
// A console error, an exception or a network request fails the test.
package browsertest

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/zksim/zksim/internal/testkit/zktest"
)

// patience bounds a browser's life, so that a selector which matches nothing ends the test.
const patience = 2 * time.Minute

// Page is a tab in a browser that lasts as long as the test.
type Page struct {
	t   testing.TB
	ctx context.Context

	mu sync.Mutex
	// opened are the files that the test asked for. A page may load no other.
	opened   []string
	troubles []string
}

// Open starts Chromium on a file. It skips under -short. Without Chromium it skips or fails as [zktest.Absent] does.
func Open(t testing.TB, path string) *Page {
	t.Helper()
	if testing.Short() {
		t.Skip("it starts a browser")
	}
	browser, err := exec.LookPath("chromium")
	if err != nil {
		zktest.Absent(t, err)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(browser), chromedp.DisableGPU, chromedp.WindowSize(1400, 1000),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"), // a stray request is seen, and goes nowhere
	)...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)

	p := &Page{t: t, ctx: ctx}
	p.must(chromedp.Listen(ctx, p.hear))
	t.Cleanup(func() {
		for _, trouble := range p.takeTroubles() {
			t.Errorf("browser: %s", trouble)
		}
	})
	p.Go(path)
	return p
}

// Go opens another file in the same tab, and waits until it has loaded.
func (p *Page) Go(path string) {
	p.t.Helper()
	path, err := filepath.Abs(path)
	p.must(err)
	p.mu.Lock()
	p.opened = append(p.opened, filepath.ToSlash(path))
	p.mu.Unlock()
	p.must(chromedp.Do(p.ctx, chromedp.Navigate((&url.URL{Scheme: "file", Path: filepath.ToSlash(path)}).String())))
}

// Eval returns the value of a script, which it awaits if it is a promise.
func Eval[T any](p *Page, script string) T {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	p.must(err)
	return value
}

// Text is the visible text of the first element that a CSS selector matches.
func (p *Page) Text(selector string) string {
	p.t.Helper()
	return Eval[string](p, fmt.Sprintf("document.querySelector(%q).innerText", selector))
}

// Click clicks the first element that a CSS selector matches.
func (p *Page) Click(selector string) {
	p.t.Helper()
	p.must(chromedp.Do(p.ctx, chromedp.Click(chromedp.CSS(selector))))
}

// Press types keys. Package chromedp/kb names the special ones.
func (p *Page) Press(keys string) {
	p.t.Helper()
	p.must(chromedp.Do(p.ctx, chromedp.KeyEvent(keys)))
}

// Dark makes the browser prefer a dark colour scheme.
func (p *Page) Dark() {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: "dark"}},
	})
	p.must(err)
}

// Resize gives the window another size, in CSS pixels. It holds for the files that are opened later.
func (p *Page) Resize(width, height int64) {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, emulation.SetDeviceMetricsOverride, emulation.SetDeviceMetricsOverrideParams{Width: width, Height: height, DeviceScaleFactor: 1})
	p.must(err)
	Eval[bool](p, "new Promise(r => requestAnimationFrame(() => r(true)))")
}

// InView reports whether the first element that a CSS selector matches is wholly inside the window, with nothing over its middle.
func (p *Page) InView(selector string) bool {
	p.t.Helper()
	return Eval[bool](p, fmt.Sprintf(`{
		const element = document.querySelector(%q), box = element.getBoundingClientRect();
		box.left > -1 && box.top > -1 && box.right < innerWidth + 1 && box.bottom < innerHeight + 1 &&
			element.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
	}`, selector))
}

// Screenshot saves the whole page as a PNG file.
func (p *Page) Screenshot(path string) {
	p.t.Helper()
	picture, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
	p.must(err)
	p.must(os.WriteFile(path, picture, 0o666))
}

func (p *Page) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatalf("browser: %v", err)
	}
}

func (p *Page) hear(event any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		p.troubles = append(p.troubles, "exception: "+e.ExceptionDetails.Text+" "+describe(e.ExceptionDetails.Exception))
	case *runtime.EventConsoleAPICalled:
		if e.Type == "error" || e.Type == "assert" {
			p.troubles = append(p.troubles, "console error: "+describe(e.Args...))
		}
	case *log.EventEntryAdded:
		if e.Entry.Level == "error" {
			p.troubles = append(p.troubles, "console error: "+e.Entry.Text)
		}
	case *network.EventRequestWillBeSent:
		u, err := url.Parse(e.Request.URL)
		if err != nil || u.Scheme != "data" && (u.Scheme != "file" || !slices.Contains(p.opened, u.Path)) {
			p.troubles = append(p.troubles, "request for "+e.Request.URL)
		}
	}
}

// takeTroubles first lets the browser report what it has pending.
func (p *Page) takeTroubles() []string {
	_, err := chromedp.Run(p.ctx, chromedp.Evaluate[chromedp.Void]("new Promise(r => setTimeout(r))", chromedp.EvalAwaitPromise))
	p.mu.Lock()
	defer p.mu.Unlock()
	troubles := p.troubles
	p.troubles = nil
	if err != nil {
		troubles = append(troubles, err.Error())
	}
	return troubles
}

func describe(objects ...*runtime.RemoteObject) string {
	var parts []string
	for _, o := range objects {
		if o != nil {
			parts = append(parts, o.Description+string(o.Value))
		}
	}
	return strings.Join(parts, " ")
}
