package scenariofile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zksim/zksim/internal/names"
)

// The keys of a zoo.cfg, by what they mean for a lock.
var (
	modelledKeys = []string{"tickTime", "initLimit", "syncLimit", "minSessionTimeout", "maxSessionTimeout", "forceSync", "extendedTypesEnabled", "dynamicConfigFile", "peerType"}

	// harmlessKeys change neither what a lock sees nor, by much, how long it waits.
	harmlessKeys = strings.Fields(`
		dataDir dataLogDir clientPort clientPortAddress clientPortListenBacklog secureClientPortAddress observerMasterPort
		quorumListenOnAllIPs electionAlg electionPortBindRetry standaloneEnabled syncEnabled localSessionsUpgradingEnabled
		preAllocSize snapCount snapSizeLimitInKb txnLogSizeLimitInKb snapshotSizeFactor commitLogCount
		fsync.warningthresholdms serverCnxnFactory clientCnxnSocket skipACL superUser
		sslQuorumReloadCertFiles tcpKeepAlive clientTcpKeepAlive jaasLoginRenew maxResponseCacheSize
		maxGetChildrenResponseCacheSize watchManagerName DigestAuthenticationProvider.superDigest`)
	harmlessPrefixes = strings.Fields(`
		autopurge. metricsProvider. admin. 4lw. audit. jvm.pause. snapshot. digest. ssl. authProvider. kerberos.
		quorum.auth. quorum.cnxn. multiAddress. pathStats. messageTracker. observer. jmx.`)

	// unmodelledKeys matter unless they have the value that turns them off.
	unmodelledKeys = map[string]struct{ off, instead string }{
		"localSessionsEnabled":               {"false", "every session is global"},
		"leaderServes":                       {"yes", "the leader serves clients too"},
		"reconfigEnabled":                    {"false", "the ensemble's members never change"},
		"oraclePath":                         {"", "a quorum is any majority of the servers"},
		"sslQuorum":                          {"false", noTLS},
		"portUnification":                    {"false", noTLS},
		"client.portUnification":             {"false", noTLS},
		"secureClientPort":                   {"", noTLS},
		"quorum.auth.enableSasl":             {"false", noLogin},
		"sessionRequireClientSASLAuth":       {"false", noLogin},
		"enforce.auth.enabled":               {"false", noLogin},
		"enforce.auth.schemes":               {"", noLogin},
		"maxClientCnxns":                     {"0", noRefusal},
		"maxCnxns":                           {"0", noRefusal},
		"connection_throttle_tokens":         {"0", noRefusal},
		"globalOutstandingLimit":             {"1000", noThrottle},
		"request_throttle_max_requests":      {"0", noThrottle},
		"throttled_op_wait_time":             {"0", noThrottle},
		"enforceQuota":                       {"false", "no quota refuses a write"},
		"flushDelay":                         {"0", noBatching},
		"maxWriteQueuePollTime":              {"0", noBatching},
		"maxBatchSize":                       {"1000", noBatching},
		"connectToLearnerMasterLimit":        {"0", "a follower has initLimit to reach its leader"},
		"cnxTimeout":                         {"5000", usualElections},
		"quorumCnxnTimeoutMs":                {"-1", usualElections},
		"fastleader.minNotificationInterval": {"200", usualElections},
		"fastleader.maxNotificationInterval": {"60000", usualElections},
	}

	// jvmKeys do nothing in a zoo.cfg, whose other keys become system properties with "zookeeper." in front.
	jvmKeys = []string{"readonlymode.enabled", "jute.maxbuffer", "znode.container.checkIntervalMs", "znode.container.maxPerMinute"}

	allKeys = slices.Concat(modelledKeys, harmlessKeys, slices.Sorted(maps.Keys(unmodelledKeys)), jvmKeys)
)

const (
	noTLS          = "TLS costs no time"
	noLogin        = "nobody has to log in"
	noRefusal      = "no connection is refused for being one too many"
	noThrottle     = "no request is throttled"
	noBatching     = "each fsync starts at once, with all the writes that wait"
	usualElections = "elections keep their usual timing"
)

func knownExactly(key string) bool { return slices.Contains(allKeys, key) }

func knownKey(key string) bool {
	return knownExactly(key) || hasPrefix(key, harmlessPrefixes...) || property{key: key}.isMembership()
}

func isTrue(value string) bool { return strings.EqualFold(value, "true") }

// remarkOn returns a warning about a setting that zksim does not model, or "" if it needs none.
func remarkOn(p property) string {
	if setting, ok := unmodelledKeys[p.key]; ok {
		// ZooKeeper takes every leaderServes but "no" for "yes".
		if strings.EqualFold(p.value, setting.off) || p.key == "leaderServes" && p.value != "no" {
			return ""
		}
		return fmt.Sprintf("%s is not modelled: %s", p.key, setting.instead)
	}
	if slices.Contains(jvmKeys, p.key) {
		return p.key + " is not modelled, and ZooKeeper reads it only as a -D option of Java, not from this file"
	}
	if knownKey(p.key) {
		return ""
	}
	if bare, ok := strings.CutPrefix(p.key, "zookeeper."); ok && knownKey(bare) {
		return p.name() + ` is ignored, as by ZooKeeper, whose keys in this file have no "zookeeper." in front`
	}
	if i := slices.IndexFunc(allKeys, func(key string) bool { return strings.EqualFold(key, p.key) }); i >= 0 {
		return fmt.Sprintf("%s is ignored, as by ZooKeeper, which knows it only as %s", p.key, allKeys[i])
	}
	if knownKey(strings.ToLower(p.key)) {
		return p.name() + " is ignored, as by ZooKeeper, to which letter case matters"
	}
	remark := p.name() + " is not known, and is ignored; ZooKeeper would make it a system property"
	if p.plain {
		if nearest, ok := names.Nearest(p.key, allKeys); ok {
			remark += "; did you mean " + nearest + "?"
		}
	}
	return remark
}
