package fault

import (
	"context"
	"errors"
)

// Kind returns the one mark that decides what is to be done about err:
// context.Canceled, ErrDamaged, ErrConfig, ErrRefused or ErrBusy. A plain failure has nil.
func Kind(err error) error {
	for _, kind := range []error{context.Canceled, ErrDamaged, ErrConfig, ErrRefused, ErrBusy} {
		if errors.Is(err, kind) {
			return kind
		}
	}
	return nil
}
