package servers

import "syscall"

// endWithParent covers what no cleanup can: kill -9, or a test binary that times out.
func endWithParent(attributes *syscall.SysProcAttr, signal syscall.Signal) {
	attributes.Pdeathsig = signal
}
