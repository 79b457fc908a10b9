package config

import (
	"maps"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// SASL is a Kafka user.
type SASL struct {
	Mechanism    string `yaml:"mechanism" is:"required" oneof:"plain scram-sha-256 scram-sha-512 oauthbearer aws-msk-iam"`
	Username     string `yaml:"username"`
	Password     string `yaml:"password" is:"secret"`
	OAuth        `yaml:",inline"`
	Region       string `yaml:"region"`
	AccessKey    string `yaml:"access_key_id" is:"secret"`
	SecretKey    string `yaml:"secret_access_key" is:"secret"`
	SessionToken string `yaml:"session_token" is:"secret"`
	Unset        error
}

func (a *SASL) check(s *section) {
	a.Password, a.AccessKey, a.SecretKey = strings.TrimRight(a.Password, "\r\n"), strings.TrimSpace(a.AccessKey), strings.TrimSpace(a.SecretKey)
	a.SessionToken = strings.TrimSpace(a.SessionToken)
	if !s.known || !s.usable["mechanism"] {
		return
	}
	needs, takes := []string{"username", "password"}, []string(nil)
	switch a.Mechanism {
	case "oauthbearer":
		needs, takes = []string{"token_url"}, oauthSettings
		a.checkOAuth(s)
	case "aws-msk-iam":
		needs, takes = nil, []string{"region", "access_key_id", "secret_access_key", "session_token"}
		s.together("access_key_id", "secret_access_key")
		s.onlyBeside("access_key_id", "session_token")
	}
	for _, name := range namesOf(settingsOf(reflect.TypeFor[SASL]()))[1:] {
		given := s.find(name).value != nil
		if !given && slices.Contains(needs, name) {
			s.add(s.line, `"sasl" needs %q for the mechanism %s`, name, a.Mechanism)
		} else if given && !slices.Contains(needs, name) && !slices.Contains(takes, name) {
			s.refuse(name, "%q is not for the mechanism %s; leave it out", name, a.Mechanism)
		}
	}
}

// OAuth is a client that gets tokens with its own credentials.
type OAuth struct {
	TokenURL     string            `yaml:"token_url" is:"secret"` // empty if there is no such client
	ClientID     string            `yaml:"client_id"`
	ClientSecret string            `yaml:"client_secret" is:"secret"`
	Scope        string            `yaml:"scope"`
	Extensions   map[string]string `yaml:"extensions"`
	TokenCAFile  string            `yaml:"token_ca_file" is:"path"`
}

var oauthSettings = namesOf(settingsOf(reflect.TypeFor[OAuth]()))

func (o *OAuth) checkOAuth(s *section) {
	o.TokenURL, o.ClientSecret = strings.TrimSpace(o.TokenURL), strings.TrimRight(o.ClientSecret, "\r\n")
	if !s.usable["token_url"] {
		return
	}
	s.together("token_url", "client_id")
	s.together("token_url", "client_secret")
	if u, err := url.Parse(o.TokenURL); err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
		s.refuse("token_url", `"token_url" must have the form https://host/path, without a user`)
	}
	s.refusePEM("token_ca_file", o.TokenCAFile)
	for _, name := range slices.Sorted(maps.Keys(o.Extensions)) {
		o.Extensions[name] = strings.TrimSpace(o.Extensions[name])
		if !extensionName.MatchString(name) || name == "auth" {
			s.refuse("extensions", `the name of an extension has only letters and is not "auth", unlike %s`, quote(name))
		} else if !extensionValue.MatchString(o.Extensions[name]) {
			s.refuse("extensions", "the extension %s may hold only printable ASCII characters", quote(name))
		}
	}
}

// These are as in RFC 7628.
var (
	extensionName  = regexp.MustCompile(`^[a-zA-Z]+$`)
	extensionValue = regexp.MustCompile(`^[ -~]*$`)
)
