// Package publish opens sinks for package pipeline: Kafka topics, which it can
// also read back, and files. It knows nothing of state or databases.
//
// Delivery to Kafka uses no transactions, which would hand aborted records to
// ordinary consumers: a stored run always gives the same records, and the
// broker's duplicate check does the rest.
package publish

import (
	"path/filepath"

	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/publish/internal/files"
)

// FilesAs returns the sink that writes one table's runs into a folder or a bucket.
func FilesAs(o sink.Files) sink.Sink {
	if o.Bucket != nil {
		return files.InBucket(o.Bucket, o.Dir, o.Table, o.Format)
	}
	return files.New(filepath.Join(o.Dir, o.Table), o.Format)
}
