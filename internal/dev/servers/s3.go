package servers

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const (
	s3User   = "tester"
	s3Bucket = "fulldelta"
	s3Access = `{"identities": [{"name": %[1]q, "credentials": [{"accessKey": %[1]q, "secretKey": %q}], "actions": ["Admin", "Read", "Write", "List"]}]}`
)

// S3 is a running SeaweedFS with one bucket.
type S3 struct {
	URL string // http://ACCESS_KEY:SECRET_KEY@host:port/BUCKET

	dir     string
	sockets []string // which SeaweedFS makes outside dir, and may leave
	server  *process
}

// StartS3 returns once the bucket takes objects. ctx bounds only the start.
func StartS3(ctx context.Context) (*S3, error) {
	weed, err := weedProgram.path(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "fulldelta-s3-")
	if err != nil {
		return nil, err
	}
	s := &S3{dir: dir}
	if err := s.start(ctx, weed); err != nil {
		return nil, errors.Join(fmt.Errorf("starting SeaweedFS: %w", err), s.Stop())
	}
	return s, nil
}

func (s *S3) start(ctx context.Context, weed string) error {
	secret := rand.Text()
	if err := os.WriteFile(filepath.Join(s.dir, "access.json"), fmt.Appendf(nil, s3Access, s3User, secret), 0o600); err != nil {
		return err
	}
	ports, err := freePorts(8)
	if err != nil {
		return err
	}
	args := []string{"-logtostderr", "server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-dir=.", "-master.telemetry=false",
		"-master.raftHashicorp", "-master.electionTimeout=1s", "-master.volumeSizeLimitMB=1024", "-volume.max=32", "-volume.minFreeSpace=64MiB", "-volume.preStopSeconds=0",
		"-filer.localSocket=filer.sock", "-s3", "-s3.config=access.json", "-s3.localSocket=s3.sock", "-s3.port.iceberg=0"}
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, fmt.Sprintf("-%s.port=%d", part, ports[2*i]), fmt.Sprintf("-%s.port.grpc=%d", part, ports[2*i+1]))
		s.sockets = append(s.sockets, fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", part, ports[2*i+1]))
	}
	server := exec.Command(weed, args...)
	server.Dir, server.SysProcAttr = s.dir, detached(syscall.SIGTERM)
	if s.server, err = launch(server, filepath.Join(s.dir, "log")); err != nil {
		return err
	}
	s.URL = fmt.Sprintf("http://%s:%s@%s/%s", s3User, secret, loopback(ports[0]), s3Bucket)
	client, err := minio.New(loopback(ports[0]), &minio.Options{Creds: credentials.NewStaticV4(s3User, secret, ""), Region: "us-east-1", MaxRetries: 1})
	if err != nil {
		return err
	}
	// A new bucket refuses objects until it has been given a volume.
	return s.server.await(ctx, func(ctx context.Context) error {
		made := client.MakeBucket(ctx, s3Bucket, minio.MakeBucketOptions{})
		if _, err := client.PutObject(ctx, s3Bucket, "ready", strings.NewReader("x"), 1, minio.PutObjectOptions{}); err != nil {
			return errors.Join(made, err)
		}
		return nil
	})
}

// Stop ends the server and removes its files.
func (s *S3) Stop() error {
	s.server.stop(syscall.SIGTERM)
	for _, socket := range s.sockets {
		os.Remove(socket)
	}
	return os.RemoveAll(s.dir)
}
