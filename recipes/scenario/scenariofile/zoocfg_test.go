package scenariofile_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/recipes/scenario"
	"github.com/zksim/zksim/recipes/scenario/scenariofile"
)

const (
	zooTiming  = "tickTime=500\ninitLimit=7\nsyncLimit=3\n"
	zooServers = "server.1=a:2888:3888\nserver.2=[::1]:2888:3888:participant;2181\nserver.5=c:2888:3888|d:2888:3888\n"
	// zooSecret is in no message.
	zooSecret = "hunter2"
)

func TestZooCfgApplies(t *testing.T) {
	timing := scenario.Timing{Tick: 500 * time.Millisecond, InitLimit: 7, SyncLimit: 3, MaxSession: time.Hour}
	limited, usual := timing, timing
	limited.MinSession, limited.MaxSession, usual.MaxSession = 3*time.Second, time.Minute, 0
	for text, want := range map[string]struct {
		servers int
		timing  scenario.Timing
	}{
		zooTiming:                        {1, timing},
		zooTiming + zooServers:           {3, timing},
		"tickTime=9\n" + zooTiming:       {1, timing},
		zooTiming + "TickTime=9\na=${a}": {1, timing},
		zooTiming + zooServers + "electionAlg=3\nserver.6=e:1:2:OBSERVER;2181\n#server.7=f:1:2": {3, timing},
		zooTiming + "minSessionTimeout=3000\nmaxSessionTimeout=60000":                           {1, limited},
		zooTiming + "minSessionTimeout=-1\nmaxSessionTimeout=-1":                                {1, usual},
		"\ufeff# C:\\\r\n tickTime : 5\\\r\n  00 \r\ninitLimit 7\rsync\\u004cimit=3\\":          {1, timing},
		"initLimit=7\nsyncLimit=3": {1, scenario.Timing{Tick: 3 * time.Second, InitLimit: 7, SyncLimit: 3, MaxSession: time.Hour}},
	} {
		z, err := scenariofile.ReadZooCfg("zoo.cfg", strings.NewReader(text))
		if err != nil {
			t.Errorf("%q: %v", text, err)
			continue
		}
		s := scenario.Default()
		s.Servers, s.Observers, s.Timing.MaxSession = 9, 9, time.Hour
		if z.Apply(&s); s.Servers != want.servers || s.Timing != want.timing || s.Disk.Delay != 0 {
			t.Errorf("%q gives %d servers, %+v and %+v", text, s.Servers, s.Timing, s.Disk)
		}
		if s.Observers != strings.Count(text, ":OBSERVER") {
			t.Errorf("%q gives %d observers", text, s.Observers)
		}
	}
}

// zooMessages has the start of the one note or error for the lines after zooTiming.
var zooMessages = map[string]string{
	"dataDir=/d\nclientPort=1\nautopurge.purgeInterval=1\nmetricsProvider.httpPort=1\nssl.keyStore.password=hunter2": "",
	zooServers + "peerType=Observer\nserver.6=e:1:2:observer":                                                        "",
	"localSessionsEnabled=False\nleaderServes=false\nforceSync=yes\nmaxClientCnxns=0":                                "",

	"localSessionsEnabled=true":       "note zoo.cfg:4: localSessionsEnabled is not modelled",
	"a=\\\n b\n\nleaderServes=no\na=": "note zoo.cfg:7: leaderServes is not modelled: the leader serves clients too\nzoo.cfg:8: this setting is not known",
	"readonlymode.enabled=true":       "note zoo.cfg:4: readonlymode.enabled is not modelled",
	"forceSync=no":                    "note zoo.cfg:4: forceSync=no is modelled",
	"forceSync=false":                 "note zoo.cfg:4: forceSync stays on",
	"tickTime=600":                    "note zoo.cfg:4: tickTime is also on line 1",
	"ticktime=600":                    "note zoo.cfg:4: ticktime is ignored, as by ZooKeeper, which knows it only as tickTime",
	"Server.1=a:1:2":                  "note zoo.cfg:4: Server.1 is ignored",
	"zookeeper.forceSync=no":          "note zoo.cfg:4: zookeeper.forceSync is ignored",
	"tikTime=hunter2":                 "note zoo.cfg:4: tikTime is not known, and is ignored; ZooKeeper would make it a system property; did you mean tickTime?",
	"hunter2==":                       "note zoo.cfg:4: this setting is not known",
	"group.1=1:2\nweight.1=2":         "note zoo.cfg:4: groups and weights",
	"peerType=observer":               "note zoo.cfg:4: peerType is ignored",
	"peerType=hunter2":                "note zoo.cfg:4: ZooKeeper does not start",

	"tickTime=hunter2":                    "error zoo.cfg:4: tickTime: expected a whole number",
	"tickTime=2000 # ms":                  "error zoo.cfg:4: tickTime: expected a whole number; ZooKeeper takes a comment",
	"tickTime=0":                          "error zoo.cfg:4: tickTime: must",
	"=hunter2":                            "error zoo.cfg:4: expected key=value",
	"\ndataDir=C:\\users":                 "error zoo.cfg:5: expected key=value",
	"server.1=a:2888":                     "error zoo.cfg:4: server.1: expected HOST:PORT:PORT",
	"server.1=a:2888;2181":                "error zoo.cfg:4: server.1: expected HOST:PORT:PORT",
	"server.1=a:2888:2888":                "error zoo.cfg:4: server.1: ZooKeeper needs two different ports",
	"electionAlg=0":                       "error zoo.cfg:4: electionAlg: ZooKeeper has refused all but 3",
	"server.a=a:1:2":                      "error zoo.cfg:4: expected server.N",
	"server.1=a:1:2:hunter2":              "error zoo.cfg:4: server.1: expected HOST",
	"server.1=a:1:2:observer":             "error zoo.cfg:4: every server is an observer",
	"dynamicConfigFile=absent.dynamic":    `error zoo.cfg:4: dynamicConfigFile: there is no file "absent.dynamic"`,
	"dynamicConfigFile=x\nserver.1=a:1:2": "error zoo.cfg:5: server.1: ZooKeeper takes this only in the dynamicConfigFile of line 4",
}

func TestZooCfgMessages(t *testing.T) {
	for text, want := range zooMessages {
		var got string
		if z, err := scenariofile.ReadZooCfg("zoo.cfg", strings.NewReader(zooTiming+text)); err != nil {
			got = "error " + err.Error()
		} else if len(z.Notes) > 0 {
			got = "note " + strings.Join(z.Notes, "\n")
		}
		if !strings.HasPrefix(got, want) || want == "" && got != "" || strings.Count(got, "\n") != strings.Count(want, "\n") || strings.Contains(got, zooSecret) {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestZooCfgDynamicFileAndForceSync(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "zoo.cfg.dynamic.1")
	if err := os.WriteFile(path, []byte(zooServers), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{filepath.Join(dir, "zoo.cfg"): "/on/the/server/zoo.cfg.dynamic.1", "zoo.cfg": filepath.ToSlash(path)} {
		z, err := scenariofile.ReadZooCfg(name, strings.NewReader(zooTiming+"forceSync=no\ndynamicConfigFile="+value))
		if err != nil {
			t.Fatal(err)
		}
		s := scenario.Default("fenced")
		s.Servers = 9
		if z.Apply(&s); s.Servers != 3 || s.Disk.Delay != time.Microsecond || s.Normalize() != nil {
			t.Errorf("%s gives %+v", value, s)
		}
	}
}

func FuzzZooCfg(f *testing.F) {
	for text := range zooMessages {
		f.Add(zooTiming + text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "ConfigFile") {
			t.Skip("would open a file by a random name")
		}
		z, err := scenariofile.ReadZooCfg("zoo.cfg", strings.NewReader(text+"\n\nssl.keyStore.password=Tr0ub4dor"))
		if err != nil {
			z = &scenariofile.ZooCfg{Notes: []string{err.Error()}}
		} else {
			var s scenario.Scenario
			if z.Apply(&s); s.Servers < 1 || s.Timing.Tick <= 0 {
				t.Errorf("got %+v", s)
			}
		}
		for _, message := range z.Notes {
			if !strings.HasPrefix(message, "zoo.cfg:") || strings.ContainsAny(message, "\x1b\n") || strings.Contains(message, "Tr0ub4dor") && !strings.Contains(text, "Tr0ub4dor") {
				t.Errorf("got %q", message)
			}
		}
	})
}
