package pipeline

import "github.com/fulldelta/fulldelta/internal/store"

// WrapStore puts another store in front of the pipeline's own.
func (p *Pipeline) WrapStore(wrap func(store.Store) store.Store) {
	type place struct{ store.Place } // one level down, so that the Store's methods win
	real, err := p.pool.Store()
	wrapped := struct {
		store.Store
		place
	}{wrap(real), place{real}}
	p.pool.Store = func() (store.Place, error) { return wrapped, err }
}
