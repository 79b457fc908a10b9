// Package deploy holds the tests of the ways in which the product is shipped and
// scheduled. It must import nothing of the product: it knows only what a user gets.
package deploy
