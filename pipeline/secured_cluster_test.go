package pipeline_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/fulldelta/fulldelta/internal/dev/servers"
	"github.com/fulldelta/fulldelta/internal/dev/testenv"
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/pipeline"
)

const securedPassword = "planted-Pa55word"

// securedCluster is a broker that allows nothing without an ACL, except on its plaintext port.
type securedCluster struct {
	*servers.Kafka
	admin                *kadm.Client
	ca, stranger, client securedIdentity
}

type securedIdentity struct {
	cert                               *x509.Certificate
	key                                *ecdsa.PrivateKey
	certPEM, keyPEM, certFile, keyFile string
}

// issueSecured makes a certificate for 127.0.0.1 or, without an issuer, a CA.
func issueSecured(t *testing.T, name string, issuer *securedIdentity) securedIdentity {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	id := securedIdentity{key: key, cert: &x509.Certificate{Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), BasicConstraintsValid: true, IsCA: issuer == nil}}
	if issuer == nil {
		issuer = &id
	}
	der, err := x509.CreateCertificate(rand.Reader, id.cert, issuer.cert, key.Public(), issuer.key)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	store := func(kind string, der []byte) (text, path string) {
		block, path := pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), filepath.Join(t.TempDir(), name+".pem")
		must(t, os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(string(block), "\n", "\r\n")), 0o600)) // as Notepad saves it
		return string(block), path
	}
	id.certPEM, id.certFile = store("CERTIFICATE", der)
	id.keyPEM, id.keyFile = store("PRIVATE KEY", keyDER)
	return id
}

func startSecured(t *testing.T) *securedCluster {
	c := &securedCluster{ca: issueSecured(t, "ca", nil), stranger: issueSecured(t, "stranger", nil)}
	c.client = issueSecured(t, "erp", &c.ca)
	server := issueSecured(t, "broker", &c.ca)
	const scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
	var err error
	c.Kafka, err = servers.StartKafka(t.Context(), servers.KafkaOptions{
		Listeners: map[string]string{"LOGIN": "SASL_SSL", "MUTUAL": "SSL"},
		Properties: map[string]string{
			"authorizer.class.name":          "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
			"super.users":                    "User:ANONYMOUS",
			"ssl.keystore.type":              "PEM",
			"ssl.keystore.key":               server.keyPEM,
			"ssl.keystore.certificate.chain": server.certPEM,
			"ssl.truststore.type":            "PEM",
			"ssl.truststore.certificates":    c.ca.certPEM,
			"sasl.enabled.mechanisms":        "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",

			"listener.name.mutual.ssl.client.auth":               "required",
			"listener.name.login.scram-sha-256.sasl.jaas.config": scram,
			"listener.name.login.scram-sha-512.sasl.jaas.config": scram,
			"listener.name.login.plain.sasl.jaas.config": fmt.Sprintf(
				"org.apache.kafka.common.security.plain.PlainLoginModule required user_erp=%[1]q user_reader=%[1]q user_limited=%[1]q;", securedPassword),
		}})
	must(t, err)
	t.Cleanup(func() { must(t, c.Stop()) })
	client, err := kgo.NewClient(kgo.SeedBrokers(c.Brokers...))
	must(t, err)
	t.Cleanup(client.Close)
	c.admin = kadm.NewClient(client)
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		users, err := c.admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: "erp", Mechanism: mechanism, Iterations: 4096, Password: securedPassword}})
		must(t, err)
		must(t, users.Error())
	}
	return c
}

// securedAccess is a listener, and the settings under "kafka" to try on it.
type securedAccess struct{ listener, settings string }

func (c *securedCluster) trust() string { return fmt.Sprintf("tls: {ca_file: %q}", c.ca.certFile) }

func (c *securedCluster) login(mechanism, user, password string) securedAccess {
	return securedAccess{"LOGIN", fmt.Sprintf("%s, sasl: {mechanism: %s, username: %s, password: %s}", c.trust(), mechanism, user, password)}
}

func (c *securedCluster) mutual(id securedIdentity) securedAccess {
	return securedAccess{"MUTUAL", fmt.Sprintf("tls: {ca_file: %q, cert_file: %q, key_file: %q}", c.ca.certFile, id.certFile, id.keyFile)}
}

// securedFeed is a site that has been exported, and whose events are checked through the plaintext port.
type securedFeed struct {
	*site
	cluster *securedCluster
	create  bool
	acls    map[string][]sink.ACL
	topics  []sink.TopicSpec
}

func (c *securedCluster) feed(t *testing.T, create bool) *securedFeed {
	f := &securedFeed{cluster: c, create: create, site: &site{t: t, dir: t.TempDir(), name: testenv.Name(t), brokers: c.Brokers, registry: testenv.Registry(t)}}
	f.csv("1,a 2,b 3,c")
	_, err := f.as(c.mutual(c.client)).open().Export(t.Context(), pipeline.ExportOptions{Dir: f.path("export")})
	must(t, err)
	must(t, json.Unmarshal(f.exported("acls.json"), &f.acls))
	must(t, json.Unmarshal(f.exported("topics.json"), &f.topics))
	return f
}

func (f *securedFeed) exported(name string) []byte {
	text, err := os.ReadFile(f.path("export", name))
	must(f.t, err)
	return text
}

// as returns the same folder, reached in another way.
func (f *securedFeed) as(a securedAccess) *site {
	return &site{t: f.t, dir: f.dir, name: f.name, brokers: f.cluster.Listeners[a.listener], top: "retry_for: 1m", table: "source: {file: t.csv}, key: [id]",
		kafka: fmt.Sprintf("partitions: 2, create_topics: %t, schema_registry: {url: %q, auto_register: %[1]t}, %[3]s", f.create, f.registry, a.settings)}
}

func (f *securedFeed) createTopics() {
	for _, topic := range f.topics {
		settings := map[string]*string{}
		for name, value := range topic.Settings {
			settings[name] = &value
		}
		_, err := f.cluster.admin.CreateTopic(f.t.Context(), int32(topic.Partitions), -1, settings, topic.Name)
		must(f.t, err)
	}
}

func (f *securedFeed) register() {
	client, err := sr.NewClient(sr.URLs(f.registry))
	must(f.t, err)
	for _, subject := range []string{f.topic() + "-key", f.topic() + "-value"} {
		_, err := client.CreateSchema(f.t.Context(), subject, sr.Schema{Schema: string(f.exported("schemas/" + subject + ".avsc"))})
		must(f.t, err)
	}
}

// grant gives a user a role's exported ACLs, but for some operations. Once the broker
// lists them, it also knows all that was created before.
func (f *securedFeed) grant(user, role string, except ...string) {
	for _, acl := range f.acls[role] {
		var operations []kadm.ACLOperation
		for _, name := range acl.Operations {
			operation, err := kmsg.ParseACLOperation(name)
			if must(f.t, err); !slices.Contains(except, name) {
				operations = append(operations, operation)
			}
		}
		rules := kadm.NewACLs().Allow("User:" + user).AllowHosts("*").Topics(acl.Topic).ResourcePatternType(kadm.ACLPatternLiteral).Operations(operations...)
		_, err := f.cluster.admin.CreateACLs(f.t.Context(), rules)
		must(f.t, err)
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
			listed, err := f.cluster.admin.DescribeACLs(f.t.Context(), rules)
			if must(f.t, err); !slices.ContainsFunc(listed, func(r kadm.DescribeACLsResult) bool { return len(r.Described) == 0 }) {
				break
			} else if time.Now().After(deadline) {
				f.t.Fatalf("the broker lists only %+v", listed)
			}
		}
	}
}

// refused expects a run to name the cause without waiting out retry_for, and to send nothing.
func (f *securedFeed) refused(a securedAccess, message ...string) {
	f.t.Helper()
	s := f.as(a)
	f.sends(func() error {
		_, err := s.try(pipeline.RunOptions{})
		fails(f.t, err, pipeline.ExitConfig, message...)
		if said := err.Error() + s.log.String(); strings.Contains(said, securedPassword) || strings.Contains(s.log.String(), "trying again") {
			f.t.Errorf("it kept trying, or showed the password: %s", said)
		}
		return nil
	})
}
