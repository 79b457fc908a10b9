package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// smallDisk mounts 256 KiB on one of the job's folders, and returns the means to enlarge it.
func (j *job) smallDisk(dir string) (enlarge func()) {
	if err := syscall.Mount("tmpfs", j.path(dir), "tmpfs", 0, "size=256k,nr_inodes=100"); err != nil {
		j.t.Skipf("this user may not mount a small disk: %v", err)
	}
	j.t.Cleanup(func() { j.must(syscall.Unmount(j.path(dir), syscall.MNT_DETACH)) })
	return func() {
		j.must(syscall.Mount("tmpfs", j.path(dir), "tmpfs", syscall.MS_REMOUNT, "size=64m,nr_inodes=10000"))
	}
}

func TestAFullDisk(t *testing.T) {
	t.Parallel()
	const few, many = 10, 6000
	for dir, c := range map[string]struct {
		message string
		sent    int
	}{
		"state": {"free some space", few},
		"tmp":   {"temp_dir", few},
		"out":   {"the next run delivers them", many},
	} {
		t.Run(dir, func(t *testing.T) {
			j := newJob(t)
			enlarge := j.smallDisk(dir)
			j.configure(j.kafka() + csvTable)
			j.writeRows(few)
			j.start("run").exits(0)
			j.writeRows(many)
			j.start("run").exits(1, "no space left", c.message)
			j.tidy()
			j.holds("", c.sent)

			enlarge()
			j.start("run").exits(0)
			j.holds("", many)
			j.start("runs", "--json").exits(0, `"sink":"files"`, `"pending":0}]`)
			j.start("verify").exits(0)
		})
	}
}

func TestAKilledRunIsClearedFromAFullDisk(t *testing.T) {
	j := newJob(t)
	j.smallDisk("state")
	j.configure(csvTable)
	j.writeRows(1)
	j.start("run").exits(0)
	part := j.path("state/" + j.name + "/t/parts/0000000002-killed-attempt-1.part.tmp-1")
	if os.WriteFile(part, make([]byte, 1<<20), 0o600) == nil {
		t.Fatal("the disk is not full")
	}
	j.writeRows(2)
	j.start("run").exits(0)
	j.tidy()
}

func TestPruneMakesRoomOnAFullDisk(t *testing.T) {
	j := newJob(t)
	j.smallDisk("state")
	j.configure(csvTable)
	for _, rows := range []int{40, 50, 62} { // steps large enough for each run to rewrite the snapshot
		j.writeRows(rows)
		j.start("run").exits(0)
	}
	if os.WriteFile(j.path("state/other"), make([]byte, 1<<20), 0o600) == nil {
		t.Fatal("the disk is not full")
	}
	j.writeRows(63)
	j.start("run").exits(1, `lower "keep_runs" or "keep_snapshots" and run "producer prune"`)
	j.configure("keep_runs: 1\nkeep_snapshots: 1\n" + csvTable)
	j.start("prune").exits(0)
	j.start("run").exits(0)
}

// takeInodes leaves none on the state's disk.
func (j *job) takeInodes() {
	for range 100 {
		file, err := os.CreateTemp(j.path("state"), "other")
		if errors.Is(err, syscall.ENOSPC) {
			return
		}
		j.must(errors.Join(err, file.Close()))
	}
	j.t.Fatal("the disk is not full")
}

func TestPruneMakesRoomOnADiskWithoutInodes(t *testing.T) {
	t.Parallel()
	for name, before := range map[string]func(j *job, folder string){
		"never pruned": func(*job, string) {},
		"pruned before": func(j *job, _ string) {
			j.configure("keep_runs: 5\nkeep_snapshots: 5\n" + csvTable)
			j.start("prune").exits(0)
		},
		"restored without its lock": func(j *job, folder string) { j.must(os.Remove(folder + "lock")) },
		"after a killed run": func(j *job, folder string) {
			j.must(os.WriteFile(folder+"parts/0000000007-killed-attempt-1.part", []byte("x"), 0o600))
		},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t)
			j.smallDisk("state")
			j.configure("keep_snapshots: 9\n" + csvTable)
			for rows := range 6 {
				j.writeRows(1 << rows)
				j.start("run").exits(0)
			}
			before(j, j.path("state/"+j.name+"/t")+"/")
			j.takeInodes()
			j.writeRows(33)
			j.configure("keep_runs: 1\nkeep_snapshots: 1\n" + csvTable + "  never_run: {source: {file: t.csv}, key: id}\n")
			j.start("prune").exits(0)
			j.tidy()
			j.start("verify").exits(0)
			if heads := j.files("state/" + j.name + "/t/head"); len(heads) != 1 {
				t.Errorf("the heads are %q", heads)
			}
			j.start("run", "t").exits(0)
			j.start("verify").exits(0)
		})
	}
}

func TestAKilledRunIsClearedFromADiskWithoutInodes(t *testing.T) {
	j := newJob(t)
	j.smallDisk("state")
	j.configure(csvTable)
	j.writeRows(1)
	j.start("run").exits(0)
	for n := range 10 {
		j.must(os.WriteFile(j.path(fmt.Sprintf("state/%s/t/parts/0000000002-killed-attempt-%d.part", j.name, n)), []byte("x"), 0o600))
	}
	j.takeInodes()
	j.writeRows(2)
	j.start("run").exits(0)
	j.tidy()
}

// unprivileged has the producer run as a user whom file modes bind.
func (j *job) unprivileged() {
	if os.Geteuid() != 0 {
		return
	}
	const nobody = 65534
	self, err := os.Executable()
	j.must(err)
	program, err := os.ReadFile(self)
	j.must(err)
	syscall.ForkLock.RLock() // a child that inherited the open file would keep it from being run
	err = os.WriteFile(j.path("producer"), program, 0o755)
	syscall.ForkLock.RUnlock()
	j.must(err)
	j.must(os.Chmod(filepath.Dir(j.dir), 0o755))
	for _, dir := range []string{"", "state", "tmp", "out"} {
		j.must(os.Chown(j.path(dir), nobody, nobody))
	}
	j.prepare = func(c *exec.Cmd) {
		c.Path, c.SysProcAttr = j.path("producer"), &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
}

func (j *job) chmodFolders(dir string, mode fs.FileMode) {
	j.must(filepath.WalkDir(j.path(dir), func(path string, d fs.DirEntry, err error) error {
		if err != nil || !d.IsDir() {
			return err
		}
		return os.Chmod(path, mode)
	}))
}

func TestAReadOnlyStateFolder(t *testing.T) {
	j := newJob(t)
	j.unprivileged()
	j.configure(j.kafka() + csvTable)
	t.Cleanup(func() { j.chmodFolders("state", 0o700) })
	for rows := 1; rows <= 2; rows++ {
		j.writeRows(rows)
		j.chmodFolders("state", 0o500)
		j.start("run").exits(1, "permission denied", "let this user read and write the folder")
		j.holds("", rows-1)
		j.start("verify").exits(0)
		j.chmodFolders("state", 0o700)
		j.start("run").exits(0)
		j.holds("", rows)
	}

	// Runs that cannot be listed are not absent.
	runs := j.path("state/" + j.name + "/t/runs")
	j.must(os.Chmod(runs, 0))
	j.start("run").exits(1, "permission denied")
	j.must(os.Chmod(runs, 0o700))
	j.holds("", 2)
}
