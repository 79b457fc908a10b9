//go:build profile

package main

import (
	"log"
	"os"
	"runtime/pprof"

	"github.com/spf13/cobra"
)

// With this tag, each command leaves a CPU profile in the folder that FULLDELTA_PROFILES names.
// "make profile" merges those of a benchmark into default.pgo, by which the compiler optimises.
func init() {
	file, err := os.CreateTemp(os.Getenv("FULLDELTA_PROFILES"), "*.pprof")
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	if err != nil {
		log.Fatal(err)
	}
	cobra.OnFinalize(pprof.StopCPUProfile)
}
