package client_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/cached/cached/client"
	"github.com/cached/cached/internal/server"
	"github.com/cached/cached/internal/server/servertest"
)

func statsAt(t *testing.T, address string, options ...client.Option) error {
	t.Helper()
	c, err := client.New(address, options...)
	if err != nil {
		return err
	}
	defer c.Close()
	_, err = c.Stats(t.Context())
	return err
}

func scheme(address string) string { return address[:strings.Index(address, "://")+3] }

func TestAnAddressOfTheWrongSchemeGetsAdvice(t *testing.T) {
	cert, key := servertest.Certificate(t)
	t.Setenv("CACHED_TLS_CA", cert)
	plain := servertest.Start(t, &servertest.Service{}, server.Config{}).Addresses()
	secure := servertest.Start(t, &servertest.Service{}, server.Config{Listen: server.Listen{TLSCert: cert, TLSKey: key}}).Addresses()
	for right, wrong := range map[string]string{plain.HTTP: "grpc://", plain.Flight: "grpc+tls://", secure.HTTP: "grpc+tls://", secure.Flight: "grpc://"} {
		err := statsAt(t, strings.Replace(right, scheme(right), wrong, 1))
		if _, advice, _ := strings.Cut(fmt.Sprint(err), "another protocol"); !strings.Contains(advice, scheme(right)) {
			t.Errorf("%s as %s: %v", right, wrong, err)
		}
	}
}

func TestEveryTCPListenerSpeaksTLSAndAsksForTheToken(t *testing.T) {
	cert, key := servertest.Certificate(t)
	stranger, _ := servertest.Certificate(t)
	t.Setenv("CACHED_TOKEN", "secret")
	t.Setenv("CACHED_TLS_CA", cert)
	door := server.Door{Name: "door", HostPort: "127.0.0.1:0", ServeConn: func(_ context.Context, conn net.Conn) {
		_, _ = conn.Read(make([]byte, 4096))
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}")
	}}
	config := server.Config{Listen: server.Listen{Token: "secret", TLSCert: cert, TLSKey: key}, Doors: []server.Door{door}}
	for _, transport := range []string{"tcp", "flight"} {
		r := newRig(t, transport, &servertest.Service{}, config)
		r.check(t, servertest.Table{Records: counting})
		waiting := r.open(t, servertest.Table{Records: counting[:1], Then: servertest.Hang})
		waiting.Release()
		r.waitForScansToEnd(t)
	}

	at := servertest.Start(t, &servertest.Service{}, config).Addresses()
	for _, address := range []string{at.HTTP, at.Stats, at.Flight, at.Doors["door"]} {
		if err := statsAt(t, address); err != nil {
			t.Errorf("%s: %v", address, err)
		}
		if err := statsAt(t, address, client.WithCAFile(stranger)); !strings.Contains(fmt.Sprint(err), "CACHED_TLS_CA") {
			t.Errorf("%s with another authority: %v", address, err)
		}
		if err := statsAt(t, address, client.WithToken("wrong")); codeOf(err) != "unauthorized" && address != at.Doors["door"] {
			t.Errorf("%s with a wrong token: %v", address, err)
		}
		plain := strings.NewReplacer("https:", "http:", "+tls", "").Replace(address)
		if err := statsAt(t, plain); !strings.Contains(fmt.Sprint(err), "use "+scheme(address)) {
			t.Errorf("%s: %v", plain, err)
		}
	}
	if err := statsAt(t, at.Socket, client.WithCAFile("/absent")); err != nil {
		t.Errorf("the socket: %v", err)
	}
	if err := statsAt(t, at.HTTP, client.WithCAFile(key)); !strings.Contains(fmt.Sprint(err), "no PEM certificate") {
		t.Errorf("a key as the CA file: %v", err)
	}
}

func TestACertificateIsRenewedWithoutARestart(t *testing.T) {
	cert, key := servertest.Certificate(t)
	newCert, newKey := servertest.Certificate(t)
	for _, bad := range []server.Listen{{TLSCert: cert}, {TLSKey: key}, {TLSCert: cert, TLSKey: newKey}} {
		bad.Socket = servertest.SocketPath(t)
		if _, err := server.Start(&servertest.Service{}, server.Config{Listen: bad}); !strings.Contains(fmt.Sprint(err), "--tls-key") {
			t.Fatalf("%+v gave %v", bad, err)
		}
	}
	at := servertest.Start(t, &servertest.Service{}, server.Config{Listen: server.Listen{TLSCert: cert, TLSKey: key}}).Addresses()
	// Between the two renames the files do not match, and the old pair serves.
	for _, rename := range [][2]string{{newKey, key}, {newCert, cert}} {
		if err := os.Rename(rename[0], rename[1]); err != nil {
			t.Fatal(err)
		}
		if err := statsAt(t, at.HTTP, client.WithCAFile(cert)); err != nil {
			t.Error(err)
		}
	}
}
