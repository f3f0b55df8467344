package driver

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/zksim/zksim/internal/atexit"
	"github.com/zksim/zksim/internal/jdk"
	"github.com/zksim/zksim/internal/textfile"
)

//go:embed Driver.java
var javaDriver []byte

// Java compiles a file, with the sources beside it that it needs. The program is its public class.
func Java(ctx context.Context, file, classPath string) (*Program, error) {
	main, err := readJava(file)
	if err != nil {
		return nil, &Error{err.Error()}
	}
	if main.class == "" {
		return nil, &Error{file + ": it has no public class"}
	}
	java, noJava := jdk.Find("java")
	javac, noJavac := jdk.Find("javac")
	if noJava != nil || noJavac != nil {
		return nil, fmt.Errorf("%w; install a JDK, such as Debian's default-jdk-headless", errors.Join(noJava, noJavac))
	}
	dir, err := atexit.NewDir("zksim-java-")
	if err != nil {
		return nil, err
	}
	p := &Program{
		Name: filepath.Base(file), copies: (runtime.GOMAXPROCS(0) + 3) / 4, dir: dir,
		missing: "NoClassDefFoundError", remedy: classPathRemedy(classPath), methods: map[string]string{"leader": "isLeader", "trylock": "tryLock"},
	}
	classPath = dir.Path + string(os.PathListSeparator) + classPath
	p.command = []string{
		java, "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Xmn256m", "-cp", classPath,
		"zksim.Driver", strings.Join(append(slices.Clip(main.pkg), main.class), "."),
	}
	if err := p.compile(ctx, javac, classPath, main); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// classPathRemedy points out a mistyped entry, which Java passes over in silence.
func classPathRemedy(classPath string) string {
	for _, entry := range filepath.SplitList(classPath) {
		if _, err := os.Stat(filepath.Clean(strings.TrimSuffix(entry, "*"))); err != nil {
			return "--classpath names " + entry + ", which does not exist"
		}
	}
	return "add its jar to --classpath"
}

// javaSource is a file as javac can take it: in UTF-8, with no byte-order mark, and with a question mark for what is in another encoding.
type javaSource struct {
	file string
	text []byte
	// pkg is the parts of its package's name, and class is the one that has the file's name, or else its first public one.
	pkg   []string
	class string
}

var (
	javaNonCode = regexp.MustCompile(`(?s)""".*?"""|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])+'|/\*.*?\*/|//[^\r\n]*`)
	javaPackage = regexp.MustCompile(`\bpackage\s+([\pL\pN_$.]+)\s*;`)
	javaClass   = regexp.MustCompile(`(\bpublic\s+(?:final\s+)?)?\b(?:class|interface|enum|record)\s+([\pL\pN_$]+)`)
)

func readJava(file string) (javaSource, error) {
	text, err := os.ReadFile(file)
	if err == nil {
		text, err = io.ReadAll(textfile.NewReader(bytes.NewReader(text)))
	}
	return parseJava(file, text), err
}

func parseJava(file string, text []byte) javaSource {
	s := javaSource{file: file, text: bytes.ToValidUTF8(text, []byte("?"))}
	code := javaNonCode.ReplaceAllString(string(s.text), " ")
	if declared := javaPackage.FindStringSubmatch(code); declared != nil {
		s.pkg = strings.Split(declared[1], ".")
	}
	for _, declared := range javaClass.FindAllStringSubmatch(code, -1) {
		if public, name := declared[1] != "", declared[2]; name+".java" == filepath.Base(file) || public && s.class == "" {
			s.class = name
		}
	}
	return s
}

// siblings are the sources in the same folder that are named after their classes, whatever their packages.
func (s javaSource) siblings() (found []javaSource) {
	entries, _ := os.ReadDir(filepath.Dir(s.file)) // javac says so if it misses any
	for _, entry := range entries {
		if class, isJava := strings.CutSuffix(entry.Name(), ".java"); isJava {
			if sibling, err := readJava(filepath.Join(filepath.Dir(s.file), entry.Name())); err == nil && sibling.class == class {
				found = append(found, sibling)
			}
		}
	}
	return found
}

// pathUnder is where javac expects the source.
func (s javaSource) pathUnder(root string) string {
	return filepath.Join(root, filepath.Join(s.pkg...), s.class+".java")
}

var javaError = regexp.MustCompile(`(?m)^.*error: .*$`)

// compile works on copies of the main source and its siblings. It finds other sources from the root of the main one's package.
func (p *Program) compile(ctx context.Context, javac, classPath string, main javaSource) error {
	copies, driver := filepath.Join(p.dir.Path, "user"), filepath.Join(p.dir.Path, "Driver.java")
	err := os.WriteFile(driver, javaDriver, 0o600)
	places := []string{main.pathUnder(copies), main.file}
	for _, s := range append(main.siblings(), main) {
		path := s.pathUnder(copies)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, s.text, 0o600))
		places = append(places, path, s.file)
	}
	if err != nil {
		return err
	}
	p.renamed = map[string]string{main.class + ".java": filepath.Base(main.file)}

	root := filepath.Join(filepath.Dir(main.file), strings.Repeat("../", len(main.pkg)))
	cmd := exec.CommandContext(ctx, javac, "-J-XX:+UseSerialGC", "-J-XX:TieredStopAtLevel=1", "-J-XX:-UsePerfData", "-J-Duser.language=en",
		"-g", "-nowarn", "-proc:none", "-Xmaxerrs", "3", "-encoding", "UTF-8", "-d", p.dir.Path, "-cp", classPath,
		"-sourcepath", copies+string(os.PathListSeparator)+root, driver, main.pathUnder(copies))
	if p.dir.Lease != nil {
		cmd.ExtraFiles = []*os.File{p.dir.Lease} // or it would make the folder anew after zksim has been killed
	}
	output, err := cmd.CombinedOutput()
	if _, refused := errors.AsType[*exec.ExitError](err); !refused {
		return err
	}
	text := strings.TrimSpace(strings.NewReplacer(places...).Replace(string(output)))
	if first := javaError.FindString(text); strings.Contains(first, "does not exist") || strings.Contains(first, "cannot access") {
		text = first + "; " + p.remedy
	}
	return &Error{text}
}
