// Package operators holds the seeded random walk that plays a feed's operator, and
// its neighbours, against the producer's binary. It must import nothing of the
// product: it knows only the command line, the messages and the published formats.
package operators
