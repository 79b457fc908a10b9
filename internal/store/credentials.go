package store

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

var errNoCredentials = errors.New("found no credentials")

// chain is minio-go's chain, but for its end: that one goes on without credentials,
// which makes a brief failure of the role's service look like denied access.
type chain struct {
	credentials.Provider // the one that answered last
	all                  []credentials.Provider
}

func newChain(all ...credentials.Provider) *credentials.Credentials {
	return credentials.New(&chain{all[0], all})
}

// usualProviders leaves out the machine's role if a profile is named, since that would be another user.
func usualProviders() []credentials.Provider {
	all := []credentials.Provider{new(credentials.EnvAWS), new(credentials.FileAWSCredentials)}
	if os.Getenv("AWS_PROFILE") != "" {
		return all
	}
	return append(all, &credentials.IAM{Client: &http.Client{Timeout: 5 * time.Second}})
}

func (c *chain) RetrieveWithCredContext(ctx *credentials.CredContext) (keys credentials.Value, err error) {
	for _, c.Provider = range c.all {
		keys, err = c.Provider.RetrieveWithCredContext(ctx)
		if err == nil && keys.AccessKeyID != "" {
			return keys, nil
		}
	}
	c.Provider = c.all[0]
	if err != nil {
		return credentials.Value{}, fmt.Errorf("%w (%s)", errNoCredentials, err.Error())
	}
	return credentials.Value{}, errNoCredentials
}
