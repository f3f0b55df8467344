package localzk

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"testing/fstest"
	"time"

	"github.com/zksim/zksim/internal/zk/znode"
)

// Config describes an ensemble.
type Config struct {
	// Servers vote, and Observers, which have the highest ids, do not. A server that is alone runs standalone.
	Servers, Observers int
	// Tick, InitLimit and SyncLimit default to ZooKeeper's sample configuration: 2 s, 10 and 5.
	Tick                 time.Duration
	InitLimit, SyncLimit int
	// MinSession and MaxSession bound the session timeouts that are granted. Zero means 2 and 20 ticks.
	MinSession, MaxSession time.Duration
	// ContainerSweep is how often empty containers are removed. Zero means ZooKeeper's default.
	ContainerSweep time.Duration
	// Down leaves every server down until its Restart.
	Down bool
	// Properties are extra system properties for Java, each as name=value.
	Properties []string
}

// maxServers is what fits in the byte of a session id that names its server.
const maxServers = 255

func (c Config) size() int { return c.Servers + c.Observers }

func (c Config) role(id int) string {
	if id > c.Servers {
		return "observer"
	}
	return "participant"
}

func (c Config) validate() error {
	if c.Servers < 1 || c.Servers > maxServers {
		return fmt.Errorf("a local ensemble has 1 to %d servers, not %d", maxServers, c.Servers)
	}
	if c.Observers < 0 || c.size() > maxServers {
		return fmt.Errorf("this local ensemble can have 0 to %d observers, not %d", maxServers-c.Servers, c.Observers)
	}
	if c.InitLimit < 0 || c.SyncLimit < 0 {
		return errors.New("ZooKeeper's initLimit and syncLimit cannot be negative")
	}
	for _, d := range []time.Duration{c.Tick, c.MinSession, c.MaxSession, c.ContainerSweep} {
		if d != 0 && d < time.Millisecond {
			return fmt.Errorf("ZooKeeper's times are at least 1ms, not %v", d)
		}
	}
	return nil
}

// The paths are relative to the server's own directory, so its name needs no escaping.
const zooCfg = `tickTime=%d
initLimit=%d
syncLimit=%d
minSessionTimeout=%d
maxSessionTimeout=%d
dataDir=./data
clientPortAddress=127.0.0.1
clientPort=%d
maxClientCnxns=0
preAllocSize=1024
admin.enableServer=false
4lw.commands.whitelist=srvr
`

// An Apache distribution logs through Logback, or Log4j before 3.8. Left unconfigured, the first
// says everything and the second nothing.
const (
	logback = `<configuration>
<appender name="out" class="ch.qos.logback.core.ConsoleAppender"><encoder><pattern>%level %msg%n</pattern></encoder></appender>
<root level="error"><appender-ref ref="out"/></root>
</configuration>
`
	log4j = `log4j.rootLogger=ERROR, out
log4j.appender.out=org.apache.log4j.ConsoleAppender
log4j.appender.out.layout=org.apache.log4j.SimpleLayout
`
)

// files gives the contents of a server's directory. The view has the address at which it reaches each server.
func (c Config) files(s *server, view []peerAddress) fs.FS {
	tick := cmp.Or(c.Tick, 2*time.Second)
	shortest, longest := znode.SessionLimits(tick, c.MinSession, c.MaxSession)
	cfg := fmt.Appendf(nil, zooCfg, tick.Milliseconds(), cmp.Or(c.InitLimit, 10), cmp.Or(c.SyncLimit, 5),
		shortest.Milliseconds(), longest.Milliseconds(), s.client.number)
	if c.size() > 1 {
		// Otherwise ZooKeeper refuses observers beside a single voter.
		cfg = fmt.Appendf(cfg, "standaloneEnabled=false\npeerType=%s\n", c.role(s.id))
		for i, peer := range view {
			cfg = fmt.Appendf(cfg, "server.%d=127.0.0.1:%d:%d:%s\n", i+1, peer.quorum, peer.election, c.role(i+1))
		}
	}
	return fstest.MapFS{
		"zoo.cfg": {Data: cfg}, "data/myid": {Data: []byte(strconv.Itoa(s.id))},
		"logback.xml": {Data: []byte(logback)}, "log4j.properties": {Data: []byte(log4j)},
	}
}

// command is what runs a server, from within its directory.
func (c Config) command(install installation) []string {
	command := []string{
		install.java, "-cp", install.classPath,
		// These favour a quick start over peak speed.
		"-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
		// Java writes nothing outside the directory.
		"-XX:-UsePerfData", "-Djava.io.tmpdir=.",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-Dorg.slf4j.simpleLogger.showThreadName=false",
		"-Dorg.slf4j.simpleLogger.showLogName=false", "-Dlogback.configurationFile=logback.xml",
		"-Dlog4j.configuration=file:log4j.properties", "-Dzookeeper.jmx.log4j.disable=true",
	}
	if c.ContainerSweep != 0 {
		command = append(command, fmt.Sprint("-Dznode.container.checkIntervalMs=", c.ContainerSweep.Milliseconds()))
	}
	for _, property := range c.Properties {
		command = append(command, "-D"+strings.TrimPrefix(property, "-D"))
	}
	if c.size() == 1 {
		return append(command, "org.apache.zookeeper.server.ZooKeeperServerMain", "./zoo.cfg")
	}
	return append(command, "org.apache.zookeeper.server.quorum.QuorumPeerMain", "./zoo.cfg")
}
