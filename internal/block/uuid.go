package block

import (
	"bytes"

	"github.com/fulldelta/fulldelta/schemas"
)

// A UUID is bytes in a key and text in a row. A compressor cannot see that they
// are the same, and random text is what it is slowest at.
const (
	uuidBytes = 16
	uuidText  = 36
)

func textOf(v *schemas.Value, key []byte) []byte {
	v.SetUUID([uuidBytes]byte(key[len(key)-uuidBytes:]))
	return v.Bytes
}

// uuidFinder looks for the end of a key as a UUID in a change's images.
type uuidFinder struct {
	text   schemas.Value
	at     int  // where the last one was
	missed bool // so the rest of the block is not searched
}

func (f *uuidFinder) find(c *schemas.Change) bool {
	if f.missed {
		return false
	}
	text := textOf(&f.text, c.Key)
	holds := func(image []byte) bool {
		return len(image) == 0 || len(image) > max(uuidText, f.at) && bytes.HasPrefix(image[f.at:], text)
	}
	if holds(c.Before) && holds(c.After) {
		return true
	}
	at := bytes.Index(c.Image(), text)
	f.at, f.missed = max(at, 0), at < 0
	return holds(c.Before) && holds(c.After)
}

func appendWithoutUUID(dst []byte, shared int, c *schemas.Change, at int) []byte {
	dst = appendLengths(dst, 2*shared+1, len(c.Key)-shared, max(len(c.Before)-uuidText, 0), max(len(c.After)-uuidText, 0), at)
	dst = append(dst, c.Key[shared:]...)
	for _, image := range [...]*[]byte{&c.Before, &c.After} {
		if image := *image; len(image) > 0 {
			dst = append(append(dst, image[:at]...), image[at+uuidText:]...)
		}
	}
	return dst
}

// restoreUUID reports false if the record cannot have held one at that offset.
func (r *Reader) restoreUUID(at int) bool {
	c := &r.change
	if len(c.Key) < uuidBytes {
		return false
	}
	text := textOf(&r.uuid, c.Key)
	for i, image := range [...]*[]byte{&c.Before, &c.After} {
		if stored := *image; len(stored) > 0 {
			if at > len(stored) {
				return false
			}
			r.images[i] = append(append(append(r.images[i][:0], stored[:at]...), text...), stored[at:]...)
			*image = r.images[i]
		}
	}
	return true
}
