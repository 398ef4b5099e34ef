package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"scalerd": main})
}

// TestScripts runs the real program, with no Slurm but what a script fakes.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("AWS_EC2_METADATA_DISABLED", "true")
			env.Setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1")
			env.Setenv("AWS_ACCESS_KEY_ID", "test")
			env.Setenv("AWS_SECRET_ACCESS_KEY", "test")
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				return err
			}
			env.Setenv("ADDR", listener.Addr().String())
			return listener.Close()
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": status, "signal": sendSignal, "await": await, "get": get, "systemd": fakeSystemd,
		},
	})
}

// status N PROGRAM ARGS... runs a program that must exit with status N.
func status(ts *testscript.TestScript, _ bool, args []string) {
	got := 0
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Fatalf("%v", err)
		}
		got = exit.ExitCode()
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}

// signal NAME N sends a signal to the Nth background program.
func sendSignal(ts *testscript.TestScript, _ bool, args []string) {
	n, err := strconv.Atoi(args[1])
	ts.Check(err)
	signals := map[string]os.Signal{"HUP": syscall.SIGHUP, "TERM": syscall.SIGTERM, "KILL": syscall.SIGKILL}
	ts.Check(ts.BackgroundCmds()[n].Process.Signal(signals[args[0]]))
}

func eventually(ts *testscript.TestScript, pattern string, read func() string) {
	want, err := regexp.Compile("(?m)" + pattern)
	ts.Check(err)
	deadline := time.Now().Add(30 * time.Second)
	for got := read(); !want.MatchString(got); got = read() {
		if time.Now().After(deadline) {
			ts.Fatalf("no match for %q in:\n%s", pattern, got)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// await PATTERN FILE waits until a file matches.
func await(ts *testscript.TestScript, _ bool, args []string) {
	eventually(ts, args[0], func() string {
		text, _ := os.ReadFile(ts.MkAbs(args[1])) // it may not exist yet
		return string(text)
	})
}

// get PATH PATTERN waits until the status code and body from $ADDR match.
func get(ts *testscript.TestScript, _ bool, args []string) {
	eventually(ts, args[1], func() string {
		reply, err := http.Get("http://" + ts.Getenv("ADDR") + args[0])
		if err != nil {
			return err.Error()
		}
		defer reply.Body.Close()
		body, _ := io.ReadAll(reply.Body) // a part is tried again
		return fmt.Sprintf("%d %s", reply.StatusCode, body)
	})
}

// systemd FILE sets NOTIFY_SOCKET, and writes each message to a file as a line.
func fakeSystemd(ts *testscript.TestScript, _ bool, args []string) {
	address := filepath.Join(os.TempDir(), "notify-"+rand.Text()) // short enough for a socket
	socket, err := net.ListenPacket("unixgram", address)
	ts.Check(err)
	file, err := os.Create(ts.MkAbs(args[0]))
	ts.Check(err)
	ts.Setenv("NOTIFY_SOCKET", address)
	ts.Defer(func() {
		socket.Close()
		os.Remove(address)
	})
	go func() {
		defer file.Close()
		for message := make([]byte, 4096); ; {
			n, _, err := socket.ReadFrom(message)
			if err != nil {
				return
			}
			fmt.Fprintln(file, oneLine(string(message[:n])))
		}
	}()
}
