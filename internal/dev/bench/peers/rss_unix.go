//go:build unix

package peers

import (
	"os"
	"runtime"
	"syscall"
)

// PeakRSS returns the most resident memory that a process had, in bytes.
func PeakRSS(state *os.ProcessState) int64 {
	peak := state.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak *= 1024
	}
	return int64(peak) //nolint:unconvert // an int32 on 32-bit systems
}
