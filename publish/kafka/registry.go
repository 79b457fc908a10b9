package kafka

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/fulldelta/fulldelta/internal/fault"
	"github.com/fulldelta/fulldelta/internal/retry"
)

// Registry says how to reach a schema registry with Confluent's API.
type Registry struct {
	URL                string
	Username, Password string // in place of those in the URL
	TLS                *TLS   // for an https URL; nil trusts the system's CAs
	ExistingSchemas    bool   // an unknown schema is an error, and is not registered
}

type registry struct {
	client   *sr.Client
	host     string
	retry    retry.Policy
	existing bool
}

func newRegistry(r Registry, policy retry.Policy) (*registry, error) {
	address, err := url.Parse(r.URL)
	if err != nil || address.Host == "" {
		return nil, fault.Config(`the "url" of "schema_registry" is not a URL such as http://localhost:8081`)
	}
	secure, err := r.TLS.load()
	if err != nil {
		return nil, fmt.Errorf(`"tls" of "schema_registry": %w`, err)
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: secure, IdleConnTimeout: 30 * time.Second}
	options := []sr.ClientOpt{sr.UserAgent("fulldelta"), sr.HTTPClient(&http.Client{Transport: transport, Timeout: 30 * time.Second})}
	if r.Username != "" {
		address.User = url.UserPassword(r.Username, r.Password)
	}
	if password, _ := address.User.Password(); address.User != nil {
		options = append(options, sr.BasicAuth(address.User.Username(), password))
	}
	address.User = nil // the client repeats its URL in errors
	client, err := sr.NewClient(append(options, sr.URLs(strings.TrimSuffix(address.String(), "/")))...)
	return &registry{client, address.Host, policy, r.ExistingSchemas}, err
}

// id returns a schema's id under a subject, and registers it if need be. If
// dry, it only asks whether that would succeed, and returns 0 for a new schema.
func (r *registry) id(ctx context.Context, subject, text string, dry bool) (int, error) {
	schema := sr.Schema{Schema: text, Type: sr.TypeAvro}
	return retry.Get(ctx, r.retry, func() (int, error) {
		known, err := r.client.LookupSchema(ctx, subject, schema)
		if status(err) != http.StatusNotFound {
			return known.ID, r.explain(ctx, subject, err)
		}
		if r.existing {
			return 0, fault.Config(`the schema registry at %s does not have this schema under subject %s, and "auto_register" is false; register the file %s.avsc that "producer export DIR" writes`, r.host, subject, subject)
		}
		if !dry {
			id, err := r.client.RegisterSchema(ctx, subject, schema, -1, -1)
			return id, r.explain(ctx, subject, err)
		}
		verdict, err := r.client.CheckCompatibility(sr.WithParams(ctx, sr.Verbose), subject, -1, schema)
		if status(err) == http.StatusNotFound {
			return 0, nil
		} else if err == nil && !verdict.Is {
			err = &sr.ResponseError{StatusCode: http.StatusConflict, Message: strings.Join(verdict.Messages, "; ")}
		}
		return 0, r.explain(ctx, subject, err)
	})
}

func status(err error) int {
	if response, ok := errors.AsType[*sr.ResponseError](err); ok {
		return response.StatusCode
	}
	return 0
}

func (r *registry) explain(ctx context.Context, subject string, err error) error {
	switch code := status(err); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		return fault.Config("the schema registry at %s denies access to subject %s (HTTP %d); check its credentials and their rights", r.host, subject, code)
	case code == http.StatusConflict || code == http.StatusUnprocessableEntity:
		return fault.Refused(`the schema registry refuses the schema for subject %s: %.500s; undo the change, relax the subject's compatibility, or publish to a new "topic"`, subject, err.Error())
	case code == 0 || code >= 500 || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout:
		return fault.Transient("asking the schema registry at %s for subject %s: %.500s", r.host, subject, err.Error())
	default:
		return fault.Config(`the schema registry at %s answers HTTP %d for subject %s: %.200s; check its "url"`, r.host, code, subject, err.Error())
	}
}
