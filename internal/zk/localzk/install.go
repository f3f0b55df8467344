package localzk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zksim/zksim/internal/jdk"
)

// errAbsent is wrapped by the error for a missing Java or ZooKeeper.
var errAbsent = errors.New("ZooKeeper cannot run here")

const howToInstall = `on Debian or Ubuntu, run "apt-get install zookeeper", which brings Java too. ` +
	`Elsewhere, install Java (on PATH, or at JAVA_HOME), unpack a binary distribution ` +
	`from zookeeper.apache.org, and set ZOOKEEPER_HOME to its directory`

type installation struct{ java, classPath string }

// Installed returns the error that Start would for a missing Java or ZooKeeper, or else nil.
func Installed() error {
	_, err := findInstallation()
	return err
}

func findInstallation() (installation, error) {
	if errPlatform != nil {
		return installation{}, errPlatform
	}
	java, noJava := jdk.Find("java")
	jars, noJars := findJars()
	if err := errors.Join(noJava, noJars); err != nil {
		return installation{}, fmt.Errorf("%w: %w\n%s", errAbsent, err, howToInstall)
	}
	return installation{java, jars}, nil
}

// Debian's package keeps its scripts in one place, and its jars with all others.
const debianHome, debianJars = "/usr/share/zookeeper", "/usr/share/java"

func findJars() (string, error) {
	home := os.Getenv("ZOOKEEPER_HOME")
	for _, lib := range []string{filepath.Join(home, "lib"), filepath.Join(home, "libexec", "lib")} { // the second is Homebrew's
		entries, _ := os.ReadDir(lib) // one that cannot be read has no jars to offer
		if home != "" && slices.ContainsFunc(entries, isZooKeeperJar) {
			return filepath.Abs(filepath.Join(lib, "*"))
		}
	}
	if home != "" && !isSameFile(home, debianHome) {
		return "", fmt.Errorf("ZOOKEEPER_HOME (%s) has no zookeeper*.jar in lib or libexec/lib", home)
	}
	jar := filepath.Join(debianJars, "zookeeper.jar") // its manifest names all the rest but a logger
	if _, err := os.Stat(jar); err != nil {
		return "", fmt.Errorf("ZOOKEEPER_HOME names no release, and there is no %s", jar)
	}
	return jar + ":" + filepath.Join(debianJars, "slf4j-simple.jar"), nil
}

func isSameFile(a, b string) bool {
	x, errX := os.Stat(a)
	y, errY := os.Stat(b)
	return errX == nil && errY == nil && os.SameFile(x, y)
}

func isZooKeeperJar(entry os.DirEntry) bool {
	return strings.HasPrefix(entry.Name(), "zookeeper") && strings.HasSuffix(entry.Name(), ".jar")
}
