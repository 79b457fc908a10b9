// Package publish opens sinks for package pipeline: Kafka topics, which it can
// also read back, and Avro files. It knows nothing of state or databases.
//
// Delivery to Kafka uses no transactions, which would hand aborted records to
// ordinary consumers: a stored run always gives the same records, and the
// broker's duplicate check does the rest.
package publish

import (
	"github.com/fulldelta/fulldelta/internal/sink"
	"github.com/fulldelta/fulldelta/publish/internal/files"
)

// Files returns the sink that writes one table's runs into a folder.
func Files(dir string) sink.Sink { return files.New(dir) }
