package pipeline

import "runtime/debug"

const modulePath = "github.com/fulldelta/fulldelta"

// version is stamped by the linker in release builds.
var version string

// Version returns this build's version, which every event carries.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if m.Path == modulePath && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "devel"
}
