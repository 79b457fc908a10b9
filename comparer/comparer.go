// Package comparer sorts rows within a memory budget and merges two sorted
// streams into changes. It knows no database or broker, and nothing of what
// keys and values mean: order is the order of the keys' bytes.
//
// Every stream made here owns its inputs and closes them. Once it has failed,
// it repeats the error, so a failure is never taken for the end.
package comparer

import (
	"context"

	"github.com/fulldelta/fulldelta/schemas"
)

// poller looks at a context at the first row, and then after every 1,024 small
// rows or 256 KiB.
type poller struct{ credit int }

func (p *poller) poll(ctx context.Context, row *schemas.Row) error {
	p.credit -= 256 + len(row.Key) + len(row.Value)
	if p.credit > 0 {
		return nil
	}
	p.credit = 256 << 10
	return ctx.Err()
}
