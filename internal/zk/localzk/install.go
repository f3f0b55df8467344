package localzk

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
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
	java, noJava := findJava()
	jars, noJars := findJars()
	if err := errors.Join(noJava, noJars); err != nil {
		return installation{}, fmt.Errorf("%w: %w\n%s", errAbsent, err, howToInstall)
	}
	return installation{java, jars}, nil
}

func findJava() (string, error) {
	name, absent := "java", errors.New("there is no java on PATH")
	if home := os.Getenv("JAVA_HOME"); home != "" {
		name, absent = filepath.Join(home, "bin", "java"), fmt.Errorf("JAVA_HOME (%s) has no bin/java", home)
	}
	java, err := exec.LookPath(name)
	if err != nil {
		return "", absent
	}
	return filepath.Abs(java)
}

func findJars() (string, error) {
	home := os.Getenv("ZOOKEEPER_HOME")
	if home == "" {
		const debian = "/usr/share/java/zookeeper.jar" // its manifest names all the rest but a logger
		if _, err := os.Stat(debian); err != nil {
			return "", fmt.Errorf("ZOOKEEPER_HOME is not set, and there is no %s", debian)
		}
		return debian + ":/usr/share/java/slf4j-simple.jar", nil
	}
	lib := filepath.Join(home, "lib")
	entries, _ := os.ReadDir(lib) // one that cannot be read has no jars to offer
	if !slices.ContainsFunc(entries, isZooKeeperJar) {
		return "", fmt.Errorf("ZOOKEEPER_HOME (%s) has no lib/zookeeper*.jar", home)
	}
	return filepath.Abs(filepath.Join(lib, "*"))
}

func isZooKeeperJar(entry os.DirEntry) bool {
	return strings.HasPrefix(entry.Name(), "zookeeper") && strings.HasSuffix(entry.Name(), ".jar")
}
