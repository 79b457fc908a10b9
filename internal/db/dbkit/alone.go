package dbkit

import (
	"context"
	"errors"

	"github.com/fulldelta/fulldelta/internal/source"
)

// Alone returns a relation that is read in a view of its own.
func Alone(viewer source.Viewer, r source.Relation) source.Source { return alone{viewer, r} }

type alone struct {
	viewer   source.Viewer
	relation source.Relation
}

func (a alone) Open(ctx context.Context, plan source.Planner) (*source.Scan, error) {
	view, err := a.viewer.View(ctx, []source.Relation{a.relation})
	if about, ok := errors.AsType[*source.RelationError](err); ok {
		return nil, about.Err
	} else if err != nil {
		return nil, err
	}
	scan, err := view.Source(0).Open(ctx, plan)
	if err != nil {
		view.Close()
		return nil, err
	}
	closeScan := scan.Close
	scan.Close = func() {
		closeScan()
		view.Close()
	}
	return scan, nil
}
