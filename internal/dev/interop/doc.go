// Package interop has consumers from other projects read what the built binary
// wrote to real Kafka. It holds only tests, which run if FULLDELTA_INTEROP is
// "short" or "long". It must not know the product's code: PostgreSQL says what
// each consumer should see.
package interop
