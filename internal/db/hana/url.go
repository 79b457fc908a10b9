package hana

import (
	"cmp"
	"errors"
	"io/fs"
	"net"
	"regexp"
	"strings"

	"github.com/SAP/go-hdb/driver"

	"github.com/fulldelta/fulldelta/internal/fault"
)

// validURL leaves no way for the rest of a password with a stray @, /, ? or # to
// be taken for a host or parameter, and printed as one.
var validURL = regexp.MustCompile(`^hdb://[^/?#@]*:[^/?#@]+@[^/?#@]+:\d+/?(\?[^#@]*)?$`)

// parseURL never quotes url: in a malformed one, any part may be the password.
func parseURL(url string) (*driver.ConnectorConfig, error) {
	const form = "write hdb://user:password@host:port, with @ / ? # % in a name or password as %40 %2F %3F %23 %25"
	url = strings.TrimSpace(url)
	address, _, _ := strings.Cut(url, "?")
	if _, err := driver.ParseDSN(address); err != nil || !validURL.MatchString(url) {
		return nil, fault.Config("the HANA URL is not valid; %s, and a tenant as ?databaseName=NAME", form)
	}
	if _, err := driver.ParseDSN(url); err != nil {
		return nil, fault.Config("the HANA URL has an unknown, repeated or malformed parameter; there are " +
			"databaseName, defaultSchema, timeout, TLSServerName, TLSRootCAFile and TLSInsecureSkipVerify")
	}
	config, err := driver.ParseDSNConfig(url)
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fault.Config("the HANA URL names a file that cannot be read: %w", file)
	} else if err != nil {
		return nil, fault.Config("the HANA URL's TLSRootCAFile holds no certificate in PEM form")
	}
	host, _, _ := net.SplitHostPort(config.Host)
	if config.TLSConfig != nil {
		config.TLSConfig.ServerName = cmp.Or(config.TLSConfig.ServerName, host)
	} else if strings.HasSuffix(strings.ToLower(host), ".hanacloud.ondemand.com") {
		return nil, fault.Config("HANA Cloud accepts only TLS; add the parameter TLSServerName=%s to the HANA URL", host)
	}
	return config, nil
}
