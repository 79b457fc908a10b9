package postgres

import (
	"errors"
	"io/fs"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/fulldelta/fulldelta/internal/fault"
)

var (
	urlUser      = regexp.MustCompile(`^postgres(ql)?://([^@/]*@)?`)
	urlParameter = regexp.MustCompile(`\?\w+=`)
	urlFreeValue = regexp.MustCompile(`[?&](user|password|sslpassword|application_name|options)=[^&]*`)
)

// parseURL never quotes url: in a malformed one, any part may be the password.
func parseURL(url string) (*pgxpool.Config, error) {
	const form = "write postgres://user:password@host:5432/database, with @ / ? % in a name or password as %40 %2F %3F %25"
	url = strings.TrimSpace(url)
	start := urlUser.FindString(url)
	if start == "" {
		return nil, fault.Config("the PostgreSQL URL does not start with postgres://; %s", form)
	}
	// pgx would take the rest of such a password for the host or database, and print it.
	if urlParameter.MatchString(start) || strings.Contains(urlFreeValue.ReplaceAllString(url[len(start):], ""), "@") {
		return nil, fault.Config("the PostgreSQL URL has an @ out of place; %s", form)
	}
	config, err := pgxpool.ParseConfig(url)
	if err == nil {
		return config, nil
	}
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fault.Config("the PostgreSQL URL names a file that cannot be read: %w", file)
	}
	cause := "it cannot be parsed"
	if parse, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		parse.ConnString = ""
		cause, _, _ = strings.Cut(strings.TrimPrefix(parse.Error(), "cannot parse ``: "), " (")
	}
	return nil, fault.Config("the PostgreSQL URL is not valid: %s; %s", cause, form)
}
