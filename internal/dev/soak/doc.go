// Package soak holds the test that kills and pauses the producer's binary, and
// restarts its brokers, while the source changes. It must import nothing of the
// product: it knows only the command line and the published formats.
package soak
