//go:build !unix

package peers

import "os"

// peakRSS is not reported here for a process that has ended.
func peakRSS(*os.ProcessState) int64 { return 0 }
