package pipeline

import "github.com/fulldelta/fulldelta/internal/store"

// WrapStore puts another store in front of the pipeline's own.
func (p *Pipeline) WrapStore(wrap func(store.Store) store.Store) { p.store = wrap(p.store) }
