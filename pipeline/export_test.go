package pipeline

import "github.com/fulldelta/fulldelta/internal/store"

// WrapStore puts another store in front of the pipeline's own.
func (p *Pipeline) WrapStore(wrap func(store.Store) store.Store) {
	type place struct{ store.Place } // one level down, so that the Store's methods win
	p.store = struct {
		store.Store
		place
	}{wrap(p.store), place{p.store}}
}
