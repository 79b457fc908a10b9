//go:build !unix

package peers

import "os"

// PeakRSS is not reported here for a process that has ended.
func PeakRSS(*os.ProcessState) int64 { return 0 }
