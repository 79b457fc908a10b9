package config

import (
	"errors"
	"maps"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Kafka is the Kafka sink.
type Kafka struct {
	Brokers           []string          `yaml:"brokers" is:"required commas"`
	TLS               *TLS              `yaml:"tls"`
	SASL              *SASL             `yaml:"sasl"`
	Registry          *Registry         `yaml:"schema_registry"`
	Topic             string            `yaml:"topic" default:"{name}.{table}"`
	CreateTopics      bool              `yaml:"create_topics" default:"true"`
	Partitions        int               `yaml:"partitions" default:"6" min:"1" max:"100000"`
	ReplicationFactor int               `yaml:"replication_factor" min:"1" max:"32767"` // 0 for the broker's default
	TopicSettings     map[string]string `yaml:"topic_settings" is:"blank"`
	RunsTopicSettings map[string]string `yaml:"runs_topic_settings" is:"blank"`
	Format            string            `yaml:"format" default:"envelope" oneof:"envelope flat"`
	Tombstones        bool              `yaml:"tombstones" default:"true"`
	Compression       string            `yaml:"compression" default:"snappy" oneof:"none gzip snappy lz4 zstd"`
	Start             string            `yaml:"start" oneof:"beginning snapshot now"`
	Unset             error             // as in Connection; Lacks adds the parts below
}

// Lacks names the unset variables that a connection to Kafka needs.
func (k *Kafka) Lacks() error {
	lacks := k.Unset
	if k.TLS != nil {
		lacks = errors.Join(lacks, k.TLS.Unset)
	}
	if k.SASL != nil {
		lacks = errors.Join(lacks, k.SASL.Unset)
	}
	if r := k.Registry; r != nil {
		lacks = errors.Join(lacks, r.Unset)
		if r.TLS != nil {
			lacks = errors.Join(lacks, r.TLS.Unset)
		}
	}
	return lacks
}

// Registry is a schema registry.
type Registry struct {
	URL          string `yaml:"url" is:"required short secret"`
	Username     string `yaml:"username" not:"token_url"`
	Password     string `yaml:"password" is:"secret"`
	OAuth        `yaml:",inline"`
	TLS          *TLS `yaml:"tls"`
	AutoRegister bool `yaml:"auto_register" default:"true"`
	Unset        error
}

// TLS secures the connections to brokers or to a registry.
type TLS struct {
	Enabled  bool   `yaml:"enabled" is:"short" default:"true"`
	CAFile   string `yaml:"ca_file" is:"path"` // empty for the system's CAs
	CertFile string `yaml:"cert_file" is:"path"`
	KeyFile  string `yaml:"key_file" is:"path secret"`
	Unset    error
}

func (r *Registry) check(s *section) {
	r.URL = strings.TrimSpace(r.URL)
	r.Password = strings.TrimRight(r.Password, "\r\n")
	s.together("username", "password")
	r.checkOAuth(s)
	s.onlyBeside("token_url", oauthSettings[1:]...)
	for _, name := range slices.Sorted(maps.Keys(r.Extensions)) {
		if name != "logicalCluster" && name != "identityPoolId" {
			s.refuse("extensions", `the schema registry takes only the extensions "logicalCluster" and "identityPoolId", not %s`, quote(name))
		}
	}
	switch u, err := url.Parse(r.URL); {
	case !s.usable["url"]:
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		s.refuse("url", "the schema registry's URL must have the form http://host:port or https://host:port")
	case strings.Contains(u.Path+u.RawQuery+u.Fragment, "@"): // part of the password would be taken for the host
		s.refuse("url", `the schema registry's URL has a password with "/", "?" or "#"; give it as "username" and "password"`)
	case u.User != nil && s.usable["username"]:
		s.refuse("username", `the schema registry's URL has a user already; keep that or "username" and "password"`)
	case u.User != nil && s.usable["token_url"]:
		s.refuse("token_url", `the schema registry's URL has a user already; keep that or "token_url"`)
	case s.usable["tls"] && r.TLS.Enabled != (u.Scheme == "https"):
		s.refuse("tls", `"tls" contradicts the schema registry's URL, which starts with %s://; change one`, u.Scheme)
	}
}

func (t *TLS) check(s *section) {
	s.together("cert_file", "key_file")
	s.refusePEM("ca_file", t.CAFile)
	s.refusePEM("cert_file", t.CertFile)
	s.refusePEM("key_file", t.KeyFile)
}

// refusePEM refuses a certificate or a key that stands in the place of its path.
func (s *section) refusePEM(name, path string) {
	if strings.Contains(path, "-----BEGIN") {
		s.refuse(name, "%q takes the path of a PEM file, not its contents", name)
	}
}

func (k *Kafka) check(s *section) {
	if s.usable["brokers"] && len(k.Brokers) == 0 {
		s.refuse("brokers", `"brokers" is empty`)
	}
	for i, broker := range k.Brokers {
		host, port, _ := net.SplitHostPort(broker)
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || host == "" || strings.ContainsAny(host, "/@") {
			s.refuse("brokers", `address %d in "brokers" must have the form host:port, as in localhost:9092`, i+1)
		}
	}
	checkTopicSettings(s, "topic_settings", k.TopicSettings)
	checkTopicSettings(s, "runs_topic_settings", k.RunsTopicSettings)
	if strings.Contains(k.RunsTopicSettings["cleanup.policy"], "compact") {
		s.refuse("runs_topic_settings", `a runs topic cannot be compacted, as that would take its markers; remove "cleanup.policy" from "runs_topic_settings"`)
	}
}

var topicSettingName = regexp.MustCompile(`^[a-zA-Z][\w.-]*$`)

func checkTopicSettings(s *section, setting string, all map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		all[name] = strings.TrimSpace(all[name])
		if !topicSettingName.MatchString(name) {
			s.refuse(setting, "%s in %q is not the name of a topic's setting, such as retention.ms", quote(name), setting)
		}
	}
}
