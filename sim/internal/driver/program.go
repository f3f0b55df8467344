package driver

import (
	"bytes"
	"cmp"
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
	"strings"

	"github.com/zksim/zksim/internal/atexit"
	"github.com/zksim/zksim/internal/jdk"
	"github.com/zksim/zksim/internal/textfile"
)

var (
	//go:embed Driver.java
	javaDriver []byte
	//go:embed driver.py
	pythonDriver string
)

// Program is a command that speaks the protocol.
type Program struct {
	// Name is what messages call it.
	Name    string
	command []string
	// copies is how many processes it takes to use every processor.
	copies int
	// places turns the names under which files were compiled back into the user's.
	places *strings.Replacer
	// missing is a word of the error for a library that is not found, and remedy says what to do then.
	missing, remedy string
	// methods has the name of each verb's method, where that is another.
	methods map[string]string
	dir     *atexit.Dir
}

// Command is a program of the user's own.
func Command(words []string) *Program {
	return &Program{Name: filepath.Base(words[len(words)-1]), command: words, copies: runtime.GOMAXPROCS(0), places: strings.NewReplacer()}
}

// Python is the class Contender of a file, on an interpreter.
func Python(file, python string) (*Program, error) {
	if _, err := os.Stat(file); err != nil {
		return nil, &Error{err.Error()}
	}
	p := Command([]string{python, "-B", "-c", pythonDriver, file})
	p.methods = map[string]string{"leader": "is_leader"}
	p.missing, p.remedy = "ModuleNotFoundError", fmt.Sprintf("install it for %s, or name another interpreter with --python", python)
	return p, nil
}

var (
	javaComment = regexp.MustCompile(`(?s)"(?:\\.|[^"\\\n])*"|/\*.*?\*/|//[^\n]*`)
	javaPackage = regexp.MustCompile(`\bpackage\s+([^\s;]+)\s*;`)
	javaClass   = regexp.MustCompile(`\bpublic\s+(?:final\s+)?class\s+([\pL\pN_$]+)`)
)

// Java compiles a file, with the sources beside it that it needs. The program is its public class.
func Java(ctx context.Context, file, classPath string) (_ *Program, err error) {
	source, err := os.ReadFile(file)
	if err == nil {
		source, err = io.ReadAll(textfile.NewReader(bytes.NewReader(source)))
	}
	if err != nil {
		return nil, &Error{err.Error()}
	}
	code := javaComment.ReplaceAll(source, nil)
	class := javaClass.FindSubmatch(code)
	if class == nil {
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
	// javac takes neither a byte-order mark, nor comments in another encoding, nor a file that is not named after its class.
	name, root := string(class[1]), filepath.Dir(file)
	copied, driver := filepath.Join(dir.Path, "user", name+".java"), filepath.Join(dir.Path, "Driver.java")
	p := &Program{
		Name: filepath.Base(file), copies: (runtime.GOMAXPROCS(0) + 3) / 4, dir: dir,
		places:  strings.NewReplacer(copied, file, name+".java", filepath.Base(file)),
		missing: "NoClassDefFoundError", remedy: "add its jar to --classpath", methods: map[string]string{"leader": "isLeader"},
	}
	if declared := javaPackage.FindSubmatch(code); declared != nil {
		name, root = string(declared[1])+"."+name, filepath.Join(root, strings.Repeat("../", 1+bytes.Count(declared[1], []byte("."))))
	}
	classPath = dir.Path + string(os.PathListSeparator) + classPath
	p.command = []string{java, "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Xmn256m", "-cp", classPath, "zksim.Driver", name}
	err = errors.Join(
		os.Mkdir(filepath.Dir(copied), 0o700), os.WriteFile(driver, javaDriver, 0o600),
		os.WriteFile(copied, bytes.ToValidUTF8(source, []byte("?")), 0o600),
	)
	if err == nil {
		err = p.compile(exec.CommandContext(ctx, javac, "-J-XX:+UseSerialGC", "-J-XX:TieredStopAtLevel=1", "-J-XX:-UsePerfData", "-g", "-nowarn", "-proc:none",
			"-Xmaxerrs", "3", "-encoding", "UTF-8", "-d", dir.Path, "-cp", classPath, "-sourcepath", root, driver, copied))
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

var javaError = regexp.MustCompile(`(?m)^.*error: .*$`)

func (p *Program) compile(javac *exec.Cmd) error {
	output, err := javac.CombinedOutput()
	if _, refused := errors.AsType[*exec.ExitError](err); !refused {
		return err
	}
	text := strings.TrimSpace(p.places.Replace(string(output)))
	if first := javaError.FindString(text); strings.Contains(first, "does not exist") {
		text = first + "; add its jar to --classpath"
	}
	return &Error{text}
}

func (p *Program) method(verb string) string { return cmp.Or(p.methods[verb], verb) + "()" }

// hint adds to an error that kept the program from starting.
func (p *Program) hint(text string) string {
	if p.missing != "" && strings.Contains(text, p.missing) {
		return "; " + p.remedy
	}
	return ""
}

// Close removes what has been compiled.
func (p *Program) Close() error {
	if p.dir == nil {
		return nil
	}
	return p.dir.Remove()
}
