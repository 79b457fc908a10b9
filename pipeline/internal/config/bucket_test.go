package config

import "testing"

func TestS3SettingsServeAnyBucket(t *testing.T) {
	t.Chdir(t.TempDir())
	const s3 = "\ns3: {region: eu-west-1}"
	for name, text := range map[string]string{
		"state":             top("state: s3://lake/state"),
		"files":             top("files: s3://lake/changes"),
		"a source":          from("{file: s3://lake/t.csv}"),
		"an unset variable": from(`{file: "${FULLDELTA_NOT_SET}/t.csv"}`),
	} {
		t.Run(name, func(t *testing.T) { same(t, mustRead(t, text+s3).S3.Region, "eu-west-1") })
	}
}
