package cmd_test

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"
)

// fakeProgram speaks the line protocol with go-zookeeper's lock. Each argument VERB=LINE replaces the answer to a verb, where
// "exit" ends the program and "none" is no answer. hello=LINE replaces its first line, and say=LINE is printed before each lock, with ID for the client.
// With second=LINE, that is the answer to the second lock of all its copies.
// pids=FILE makes it start a child, add both process ids to that file, and outlive its input. asked=FILE adds a line to that file at its first command.
func fakeProgram() {
	script := map[string]string{"hello": "zksim 1 lock unlock close"}
	for _, arg := range os.Args[1:] {
		key, value, _ := strings.Cut(arg, "=")
		script[key] = value
	}
	if file := script["pids"]; file != "" {
		child := exec.Command("sleep", "600")
		if err := child.Start(); err != nil {
			log.Fatal(err)
		}
		note(file, os.Getpid(), child.Process.Pid)
		defer time.Sleep(10 * time.Minute)
	}
	fmt.Println(script["hello"])
	var clients sync.Map
	var asked sync.Once
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		asked.Do(func() { note(script["asked"], os.Getpid()) })
		words := strings.Fields(lines.Text())
		go func() {
			if words[1] == "lock" && script["say"] != "" {
				fmt.Println(strings.ReplaceAll(script["say"], "ID", words[2]))
			}
			answer := script[words[1]]
			if words[1] == "lock" && script["second"] != "" && os.Mkdir("first", 0o777) != nil && os.Mkdir("second", 0o777) == nil {
				answer = script["second"]
			}
			switch answer {
			case "exit":
				log.Fatal("out of memory")
			case "none":
			case "":
				if err := obey(&clients, words[1], words[2:]); err != nil {
					fmt.Println(words[0], "error", err)
				} else {
					fmt.Println(words[0], "ok")
				}
			default:
				fmt.Println(words[0], answer)
			}
		}()
	}
}

// note adds a line of process ids to a file, if one is named.
func note(name string, pids ...any) {
	if name == "" {
		return
	}
	file, err := os.OpenFile(name, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o666)
	if err == nil {
		_, err = fmt.Fprintln(file, pids...)
	}
	if err != nil {
		log.Fatal(err)
	}
}

type fakeClient struct {
	conn *zk.Conn
	lock *zk.Lock
}

func obey(clients *sync.Map, verb string, args []string) error {
	if verb == "ping" {
		return nil
	}
	if verb == "new" {
		millis, _ := strconv.Atoi(args[2])
		conn, _, err := zk.Connect(strings.Split(args[1], ","), time.Duration(millis)*time.Millisecond, zk.WithLogger(log.New(io.Discard, "", 0)))
		path := "/locks"
		if os.Getenv("OWN_LOCKS") != "" {
			path += "-" + args[3]
		}
		clients.Store(args[0], fakeClient{conn, zk.NewLock(conn, path, zk.WorldACL(zk.PermAll))})
		return err
	}
	client, made := clients.Load(args[0])
	switch {
	case !made:
		return nil
	case verb == "lock":
		return client.(fakeClient).lock.Lock()
	case verb == "unlock":
		return client.(fakeClient).lock.Unlock()
	default:
		client.(fakeClient).conn.Close()
		return nil
	}
}
