//go:build unix

package main

import (
	"os"
	"runtime"
	"syscall"
)

func peakBytes(p *os.ProcessState) int64 {
	peak := int64(p.SysUsage().(*syscall.Rusage).Maxrss) //nolint:unconvert // 32 bits on some platforms
	if runtime.GOOS == "darwin" {
		return peak
	}
	return peak << 10
}
