package store

import (
	"errors"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/fulldelta/fulldelta/internal/fault"
)

// role stands in for a role's service, whose first answer is an error.
type role struct {
	credentials.Static
	asked int
}

func (r *role) RetrieveWithCredContext(*credentials.CredContext) (credentials.Value, error) {
	if r.asked++; r.asked == 1 {
		return credentials.Value{}, errors.New("throttled")
	}
	return credentials.Value{AccessKeyID: "role"}, nil
}

func TestARoleThatFailsOnceIsAskedAgain(t *testing.T) {
	keys := newChain(new(credentials.Static), new(role))
	_, err := keys.GetWithContext(nil)
	if err = new(bucket).explain(t.Context(), "listing", "", err); !errors.Is(err, fault.ErrTransient) || !strings.Contains(err.Error(), "found no credentials (throttled)") {
		t.Errorf("the first try gave %v", err)
	}
	if got, err := keys.GetWithContext(nil); err != nil || got.AccessKeyID != "role" {
		t.Errorf("the second try gave %+v, %v", got, err)
	}
}

func TestANamedProfileNeverGivesWayToARole(t *testing.T) {
	t.Setenv("AWS_PROFILE", "prod")
	for _, p := range usualProviders() {
		if _, ok := p.(*credentials.IAM); ok {
			t.Error("the role is in the chain")
		}
	}
}
