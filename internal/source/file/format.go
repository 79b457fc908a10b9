package file

import (
	"context"

	"github.com/fulldelta/fulldelta/internal/source"
)

// Placed is a format's stream that knows where its rows are.
type Placed interface {
	// Place returns that of the last row that was yielded, as in "line 413".
	Place() string
}

// Survey reads a file whose key is not known yet.
type Survey struct {
	Columns []source.Column // text, unless Typed
	Typed   bool            // the file brings its own types
	Header  string          // where the names are from, as in "line 3"; empty if there is no doubt

	// Rows gives visit the cells of each row, as text, until it returns false. They are valid only during the call.
	Rows func(ctx context.Context, visit func(cells [][]byte) bool) error
}

// SkipRows names rows that are not data: those with one of the texts in a column, by its name in the file.
type SkipRows map[string][]string
