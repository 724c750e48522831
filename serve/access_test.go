package serve

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/serve/internal/rpc"
)

const key, otherKey = "k3y-of-the-first-team", "k3y-of-the-second"

func keyFile(t *testing.T) string {
	name := filepath.Join(t.TempDir(), "keys.txt")
	put(t, name, []byte(otherKey+"\n"+key+"\n"))
	return name
}

func TestEveryRouteButHealthNeedsAKey(t *testing.T) {
	f := &fixture{t: t}
	var err error
	f.Server, err = New(Config{APIKeyFile: keyFile(t), ModelControl: true, Logger: slog.New(slog.NewTextHandler(f, &slog.HandlerOptions{Level: slog.LevelDebug}))},
		Model{}.with(scaler(2)))
	must(t, err)
	defer f.Close()
	c := f.dial()
	health := []string{
		"/v2/health/live", "/v2/health/ready", "/inference.GRPCInferenceService/ServerLive", "/inference.GRPCInferenceService/ServerReady",
		"/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/List", "/grpc.health.v1.Health/Watch",
	}
	fill := strings.NewReplacer("{name}", "m", "{name...}", "m", "{version}", "1", "{$}", "")
	wrong := []string{"", "Bearer", "Bearer " + key + "x", "Bearer " + key[1:], "Bearer " + strings.ToUpper(key), "Basic " + key, key}
	walked := 0
	for _, route := range f.routes() {
		path := fill.Replace(route.pattern)
		for _, authorization := range append(wrong, "Bearer "+key, "bearer  "+otherKey) {
			header := []string{"Authorization", authorization, "Grpc-Timeout", "5m"} // which ends a watch
			refuses := slices.Contains(wrong, authorization) && !slices.Contains(health, path)
			for _, method := range []string{"GET ", "POST "} {
				w := f.send(t.Context(), method+path, oneTwo, header...)
				if (w.Code == http.StatusUnauthorized) != refuses || refuses && w.Header().Get("WWW-Authenticate") != "Bearer" || strings.Contains(w.Body.String(), "k3y") {
					t.Errorf("%s%s with %q: got %d %s", method, path, authorization, w.Code, w.Body)
				}
			}
			if got := c.call(t.Context(), path, rpc.Frame(nil), header...); (got.code == rpc.Unauthenticated) != refuses || refuses && got.messages != nil {
				t.Errorf("a call of %s with %q: got %+v", path, authorization, got)
			}
		}
		walked++
	}
	if walked < 40 || strings.Contains(strings.ToLower(f.log()), "k3y") {
		t.Errorf("%d routes were walked, and the log is:\n%s", walked, f.log())
	}
}

func TestAReloadChangesTheKeys(t *testing.T) {
	name := keyFile(t)
	f := start(t, Config{APIKeyFile: name}, Model{}.with(scaler(2)))
	s := f.dial().begin(t.Context(), t, streamMethod, "Authorization", "Bearer "+key)
	s.send(t, scaleOneTwo)
	s.next(t)
	put(t, name, []byte(otherKey+" "+key))
	if err := f.Reload(); !strings.Contains(fmt.Sprint(err), "line 1") || strings.Contains(f.log(), "k3y") {
		t.Errorf("got %v, and the log is:\n%s", err, f.log())
	}
	f.expect(f.post(oneTwo, "Authorization", "Bearer "+key), 200, "[2,4]")
	put(t, name, []byte(otherKey))
	must(t, f.Reload())
	f.expect(f.post(oneTwo, "Authorization", "Bearer "+key), 401, "the API key is wrong")
	f.expect(f.post(oneTwo, "Authorization", "Bearer "+otherKey), 200, "[2,4]")
	s.send(t, scaleOneTwo)
	f.expectReply(s.end(), rpc.Unauthenticated, "")
}

// certify writes a certificate for loopback that signs itself, as Windows might save it, and returns a pool that trusts it.
func certify(t *testing.T, config Config) *x509.CertPool {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	template.Subject.CommonName = "localhost"
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, &private.PublicKey, private)
	must(t, err)
	encoded, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	put(t, config.TLSCertFile, text)
	keyText := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded})
	put(t, config.TLSKeyFile, append([]byte("\ufeff"), regexp.MustCompile("\n").ReplaceAll(keyText, []byte("\r\n"))...))
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(text)
	return pool
}

func tlsFiles(t *testing.T) Config {
	folder := t.TempDir()
	return Config{TLSCertFile: filepath.Join(folder, "cert.pem"), TLSKeyFile: filepath.Join(folder, "key.pem")}
}

func TestTLSCarriesBothTransportsAndIsRenewed(t *testing.T) {
	config := tlsFiles(t)
	trusted := certify(t, config)
	f := start(t, config, Model{}.with(scaler(2)))
	plain := f.dial()
	secure := func(http2 bool) *rpcClient {
		transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, ForceAttemptHTTP2: http2}
		t.Cleanup(transport.CloseIdleConnections)
		return &rpcClient{transport, strings.Replace(plain.url, "http", "https", 1)}
	}
	f.expectReply(plain.call(t.Context(), inferMethod, scaleOneTwo), -1, "")
	f.expectReply(secure(true).call(t.Context(), inferMethod, scaleOneTwo), rpc.OK, "[2 4]")
	trusted = certify(t, config)
	f.expectReply(secure(true).call(t.Context(), inferMethod, scaleOneTwo), -1, "unknown authority")
	must(t, f.Reload())
	for version, c := range map[int]*rpcClient{1: secure(false), 2: secure(true)} {
		response, err := c.open(t.Context(), "/v2/models/m/infer", strings.NewReader(oneTwo), "Content-Type", "application/json")
		must(t, err)
		if !drained(response) || response.StatusCode != http.StatusOK || response.ProtoMajor != version {
			t.Errorf("HTTP/%d: got %s %s", version, response.Proto, response.Status)
		}
	}
	for want, bad := range map[string]Config{
		"want both or neither":   {TLSKeyFile: config.TLSKeyFile},
		"may have been switched": {TLSCertFile: config.TLSKeyFile, TLSKeyFile: config.TLSCertFile},
	} {
		if _, err := New(bad); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
