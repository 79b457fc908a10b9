package servers

import "syscall"

func detached(syscall.Signal) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

func leaveRoot(*syscall.SysProcAttr, string) error { return nil }
