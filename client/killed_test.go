package client_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"testing"

	"go.uber.org/goleak"

	"github.com/cached/cached/internal/server"
	"github.com/cached/cached/internal/server/servertest"
)

const victimVariable = "CLIENT_TEST_VICTIM"

// runVictim holds batches of several unfinished scans, says so, and waits to be killed.
func runVictim(transport string) {
	c, err := connect(transport, "")
	if err != nil {
		panic(err)
	}
	for _, place := range servertest.Places {
		for _, then := range []string{"/endless/", "/hang/"} {
			request := whole
			request.URI = then + string(place)
			reader, err := c.Scan(context.Background(), request)
			if err != nil || !reader.Next() {
				panic(fmt.Sprint("no rows: ", err))
			}
		}
	}
	fmt.Print("ready")
	_, _ = os.Stdin.Read(make([]byte, 1))
	os.Exit(1)
}

func openFiles(t *testing.T) int {
	t.Helper()
	open, err := os.ReadDir("/dev/fd")
	if err != nil {
		t.Fatal(err)
	}
	return len(open)
}

func TestKilledClientsLeaveNothingBehind(t *testing.T) {
	// Finalizers would hide a leaked descriptor.
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	service := &servertest.Service{}
	for _, place := range servertest.Places {
		service.Set("/endless/"+string(place), servertest.Table{Records: counting, Place: place, Endless: true})
		service.Set("/hang/"+string(place), servertest.Table{Records: counting[:1], Place: place, Then: servertest.Hang})
	}
	daemon := servertest.Start(t, service, server.Config{})
	files, goroutines := openFiles(t), goleak.IgnoreCurrent()
	for _, transport := range transports {
		victim := exec.Command(os.Args[0])
		victim.Env = append(os.Environ(), victimVariable+"="+transport, "CACHED_ADDRESS="+addressOf(daemon, transport))
		victim.Stderr = os.Stderr
		_, _ = victim.StdinPipe()
		out, _ := victim.StdoutPipe()
		if err := victim.Start(); err != nil {
			t.Fatal(err)
		}
		_, err := out.Read(make([]byte, 8))
		running := service.Streams.Load()
		_ = victim.Process.Kill()
		_ = victim.Wait()
		if err != nil || running != 6 {
			t.Fatalf("%s: %d scans were running: %v", transport, running, err)
		}
		servertest.Eventually(t, transport+" leaves nothing", func() bool { return service.Idle() && openFiles(t) <= files })
	}
	goleak.VerifyNone(t, goroutines, dateClock)
}
