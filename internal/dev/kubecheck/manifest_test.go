// Package kubecheck checks the Kubernetes example against the API's own types. It
// is a module of its own, so that programs which embed Fulldelta do not require Kubernetes.
package kubecheck

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/json"
)

func decode(document string) (runtime.Object, error) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(core.SchemeGroupVersion, new(core.ConfigMap))
	scheme.AddKnownTypes(batch.SchemeGroupVersion, new(batch.CronJob))
	decoder := json.NewSerializerWithOptions(json.DefaultMetaFactory, scheme, scheme, json.SerializerOptions{Yaml: true, Strict: true})
	object, _, err := decoder.Decode([]byte(document), nil, nil)
	return object, err
}

func documents(t *testing.T) []string {
	text, err := os.ReadFile("../../../examples/kubernetes/fulldelta.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return regexp.MustCompile(`(?m)^---\s*$`).Split(string(text), -1)
}

func TestAMisspeltFieldIsRefused(t *testing.T) {
	if _, err := decode(strings.Replace(documents(t)[1], "completionMode", "completionmode", 1)); !runtime.IsStrictDecodingError(err) {
		t.Errorf("got %v", err)
	}
}

func TestTheManifestsFitTogether(t *testing.T) {
	var objects []runtime.Object
	for _, document := range documents(t) {
		object, err := decode(document)
		if err != nil {
			t.Fatal(err)
		}
		objects = append(objects, object)
	}
	config, job := objects[0].(*core.ConfigMap), objects[1].(*batch.CronJob).Spec.JobTemplate.Spec
	pod := job.Template.Spec
	producer, stop := pod.Containers[0], job.PodFailurePolicy.Rules[1]
	path := func(i int) string { return producer.Env[i].Name + "=" + producer.Env[i].ValueFrom.FieldRef.FieldPath }
	for rule, holds := range map[string]bool{
		"the job is indexed":                      *job.CompletionMode == batch.IndexedCompletion,
		"a failure policy needs no pod restarts":  pod.RestartPolicy == core.RestartPolicyNever,
		"failing an index needs a limit for each": stop.Action == batch.PodFailurePolicyActionFailIndex && job.BackoffLimitPerIndex != nil,
		"4, 5 and 10 stop the producer":           *stop.OnExitCodes.ContainerName == producer.Name && slices.Equal(stop.OnExitCodes.Values, []int32{4, 5, 10}),
		"N is the number of completions":          slices.Contains(producer.Args, fmt.Sprint("--worker=$(WORKER)/", *job.Completions)),
		"I is the completion index":               path(0) == "WORKER=metadata.annotations['"+batch.JobCompletionIndexAnnotation+"']",
		"the batch is the job's name":             path(1) == "JOB=metadata.labels['"+batch.JobNameLabel+"']" && slices.Contains(producer.Args, "--batch=$(JOB)"),
		"the config is mounted":                   pod.Volumes[0].ConfigMap.Name == config.Name && producer.VolumeMounts[0].Name == pod.Volumes[0].Name,
		"the memory limit is above the peak":      producer.Resources.Limits.Memory().Value() > 200<<20,
	} {
		if !holds {
			t.Errorf("not so: %s", rule)
		}
	}
}
