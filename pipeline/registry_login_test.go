package pipeline_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/fulldelta/fulldelta/internal/dev/testenv"
	"github.com/fulldelta/fulldelta/pipeline"
)

func TestRegistryBehindTLSAndALogin(t *testing.T) {
	s := csvSite(t)
	s.top = "retry_for: 1h\ntimeout: 1m" // a failure that is retried ends in the timeout, with exit 1
	s.csv("1,a")
	plain, err := url.Parse(testenv.Registry(t))
	must(t, err)
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch user, password, _ := r.BasicAuth(); {
		case password != "right":
			w.WriteHeader(http.StatusUnauthorized)
		case user == "guest":
			w.WriteHeader(http.StatusForbidden)
		case user == "mirror" && strings.HasSuffix(r.URL.Path, "/versions"):
			http.Error(w, `{"error_code": 42205, "message": "read-only mode"}`, http.StatusUnprocessableEntity)
		default:
			httputil.NewSingleHostReverseProxy(plain).ServeHTTP(w, r)
		}
	}))
	id := issueSecured(t, "registry", nil)
	s.write("id.pem", id.certPEM)
	pair, err := tls.X509KeyPair([]byte(id.certPEM), []byte(id.keyPEM))
	must(t, err)
	front.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert}
	front.Config.ErrorLog = log.New(io.Discard, "", 0)
	front.StartTLS()
	t.Cleanup(front.Close)

	mutual := fmt.Sprintf("tls: {ca_file: id.pem, cert_file: id.pem, key_file: %q}, ", id.keyFile)
	run := func(address, settings string) error {
		s.kafka = fmt.Sprintf("schema_registry: {url: %q, %s}", address, settings)
		_, err := s.try(pipeline.RunOptions{})
		return err
	}
	for _, c := range [][3]string{
		{front.URL, "tls: {ca_file: id.pem}", "needs a client certificate"},
		{front.URL, "", "unknown CA"},
		{strings.Replace(front.URL, "127.0.0.1", "localhost", 1), mutual, "another host name"},
		{front.URL, mutual + "username: erp, password: wrong", `check "username" and "password"`},
		{front.URL, mutual + "username: guest, password: right", "denies access to subject " + s.topic()},
		{front.URL, mutual + "username: mirror, password: right", "READWRITE"},
		{"https://" + plain.Host, "", "does not use TLS"},
		{plain.String() + "/wrong", "auto_register: false", `check its "url"`},
	} {
		fails(t, run(c[0], c[1]), pipeline.ExitConfig, c[2])
	}
	must(t, run(front.URL, mutual+"username: erp, password: right"))
	s.registry = plain.String()
	equal(t, s.folded(s.topic()), "1,a")
}

func TestTopicsAreCreatedWithoutRetries(t *testing.T) {
	s := csvSite(t)
	s.top = "retry_for: 0s"
	s.csv("1,a")
	s.run("c 1")
}
