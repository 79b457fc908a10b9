// Package tlsfault names the TLS failures that no retry will mend. It does not
// know what runs over the connection.
package tlsfault

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"strings"

	"github.com/fulldelta/fulldelta/internal/fault"
)

// Explain returns the cause and the remedy of a failure to reach a server, whose
// "tls" stands under section, or nil if err is not certain to be of TLS's making.
func Explain(err error, server, section string, config *tls.Config) error {
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return fault.Config(`%s has a certificate from an unknown CA; name that CA's PEM file as "ca_file" in "tls" under %q`, server, section)
	}
	if wrong, ok := errors.AsType[x509.HostnameError](err); ok {
		return fault.Config("%s has a certificate for another host name (%.300s); use a name that it lists, or have it issued for this one", server, wrong.Error())
	}
	if invalid, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fault.Config(`%s has a certificate that cannot be trusted (%.300s); check this machine's clock, and "ca_file" in "tls" under %q`, server, invalid.Err.Error(), section)
	}
	alert, ok := errors.AsType[*net.OpError](err)
	if !ok || alert.Op != "remote error" {
		return nil
	}
	// Package crypto/tls gives alerts only as text. TLS 1.2 has none of its own for a missing certificate.
	text := strings.TrimPrefix(alert.Err.Error(), "tls: ")
	switch certified := config != nil && config.GetClientCertificate != nil; {
	case strings.Contains(text, "certificate") && certified:
		return fault.Config(`%s rejects the client certificate (%s); "cert_file" in "tls" under %q must be current, and from a CA that it trusts`, server, text, section)
	case strings.Contains(text, "certificate"):
		return fault.Config(`%s needs a client certificate; set "cert_file" and "key_file" in "tls" under %q`, server, section)
	case text == "handshake failure" || strings.Contains(text, "protocol version"):
		return fault.Config(`%s refuses the TLS handshake (%s); it needs a client certificate in "tls" under %q, or offers nothing from TLS 1.2 on`, server, text, section)
	}
	return nil
}
