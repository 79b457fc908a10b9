package connect

import (
	"github.com/fulldelta/fulldelta/internal/store"
	"github.com/fulldelta/fulldelta/pipeline/internal/config"
)

func (p *Pool) openStore() (store.Place, error) {
	if !config.IsBucket(p.config.State) {
		return store.NewDisk(p.config.State), nil
	}
	return p.openBucket("state", p.config.State)
}

// openFilesBucket returns nil for a folder on a disk.
func (p *Pool) openFilesBucket() (store.Place, error) {
	if !config.IsBucket(p.config.Files.Dir) {
		return nil, nil
	}
	return p.openBucket("files", p.config.Files.Dir)
}

func (p *Pool) openBucket(setting, url string) (store.Place, error) {
	o, err := p.bucketOptions(setting, url)
	if err != nil {
		return nil, err
	}
	return store.NewBucket(o)
}

// Objects returns the bucket with a URL, for the sources that lie in it.
func (p *Pool) Objects(url string) (*store.Objects, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if known, ok := p.sources[url]; ok {
		return known, nil
	}
	o, err := p.bucketOptions("file", url)
	if err != nil {
		return nil, err
	}
	objects, err := store.NewObjects(o)
	if err != nil {
		return nil, err
	}
	p.sources[url] = objects
	return objects, nil
}

// bucketOptions says how to reach the URL that a setting names.
func (p *Pool) bucketOptions(setting, url string) (store.BucketOptions, error) {
	s3 := p.config.S3
	return store.BucketOptions{URL: url, Setting: setting, Endpoint: s3.Endpoint, Region: s3.Region,
		AccessKey: s3.AccessKey, SecretKey: s3.SecretKey, Timeout: s3.Timeout, TempDir: p.config.TempDir, Retry: p.retry}, s3.Unset
}
