//go:build unix

package operators

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
)

// cheapVerifier is PostgreSQL's stored form of a password, with one round of hashing
// in place of 4,096. Those would be a good part of a step's time.
func cheapVerifier(password string) string {
	salt := []byte("operators' salt.")
	salted := must(pbkdf2.Key(sha256.New, password, salt, 1, sha256.Size))
	key := func(name string) []byte {
		mac := hmac.New(sha256.New, salted)
		mac.Write([]byte(name))
		return mac.Sum(nil)
	}
	stored, text := sha256.Sum256(key("Client Key")), base64.StdEncoding.EncodeToString
	return fmt.Sprintf("SCRAM-SHA-256$1:%s$%s:%s", text(salt), text(stored[:]), text(key("Server Key")))
}
