package live_test

import (
	"fmt"
	"testing"

	"github.com/zksim/zksim/sim/live"
)

func TestParseHosts(t *testing.T) {
	for text, want := range map[string]string{
		"a:1":                  "{[a:1] }",
		" a , b:2/x/y/ ":       "{[a:2181 b:2] /x/y}",
		"[::1],[::1]:2/":       "{[[::1]:2181 [::1]:2] }",
		"":                     "server 1 of the list is not a host and a port",
		"a:1,,b:1":             "server 2 of the list is not a host and a port",
		"a:1 b:1":              "server 1 of the list is not a host and a port",
		"a:99999":              "server 1 of the list is not a host and a port",
		"a:1//x":               `the chroot "//x" is not a ZooKeeper path`,
		"a:1/x,b:1/x":          `the chroot "/x,b:1/x" has servers in it; write it once, at the end`,
		"zk://a:1":             "a connect string is not a URL; write it as host:port,host:port/chroot",
		"zk://me:secret@a:1/x": "a connect string has no place for a login",
	} {
		hosts, err := live.ParseHosts(text)
		got := fmt.Sprint(hosts)
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}
