package pipeline

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fulldelta/fulldelta/internal/shell"
	"github.com/fulldelta/fulldelta/internal/sink"
)

func exportNeeds(dir string, needs sink.Needs) error {
	topics, err := json.MarshalIndent(needs.Topics, "", "  ")
	if err != nil {
		return err
	}
	acls, err := json.MarshalIndent(map[string][]sink.ACL{"producer": needs.Producer, "reader": needs.Reader}, "", "  ")
	if err != nil {
		return err
	}
	for name, text := range map[string]string{
		"topics.json":      string(topics) + "\n",
		"acls.json":        string(acls) + "\n",
		"topics.sh":        topicsScript(needs.Topics),
		"acls-producer.sh": aclsScript("producer", "every producer command", needs.Producer),
		"acls-reader.sh":   aclsScript("reader", `a host that runs only "producer load" or "producer tail"`, needs.Reader),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// The scripts do not quote a topic's name: the config admits no character in it that a shell reads.
func topicsScript(topics []sink.TopicSpec) string {
	var script strings.Builder
	script.WriteString(`#!/bin/sh
# Creates the topics that do not exist yet.
# Usage: sh topics.sh --bootstrap-server HOST:PORT [--command-config FILE]
# Set KAFKA_TOPICS if the tool has another name, such as kafka-topics.sh.
set -e
`)
	for _, t := range topics {
		fmt.Fprintf(&script, `"${KAFKA_TOPICS:-kafka-topics}" "$@" --create --if-not-exists --topic=%s --partitions %d`, t.Name, t.Partitions)
		if t.Replicas > 0 {
			fmt.Fprintf(&script, " --replication-factor %d", t.Replicas)
		}
		for _, name := range slices.Sorted(maps.Keys(t.Settings)) {
			fmt.Fprintf(&script, " --config %s", shell.Word(name+"="+t.Settings[name]))
		}
		script.WriteString("\n")
	}
	return script.String()
}

func aclsScript(role, purpose string, acls []sink.ACL) string {
	var script strings.Builder
	fmt.Fprintf(&script, `#!/bin/sh
# Grants a user the ACLs for %s.
# Usage: sh acls-%s.sh User:NAME --bootstrap-server HOST:PORT [--command-config FILE]
# Set KAFKA_ACLS if the tool has another name, such as kafka-acls.sh.
set -e
principal=${1:?name the principal first, as in User:erp}
shift
`, purpose, role)
	for _, acl := range acls {
		fmt.Fprintf(&script, `"${KAFKA_ACLS:-kafka-acls}" "$@" --add --allow-principal "$principal" --topic=%s --operation %s`+"\n",
			acl.Topic, strings.Join(acl.Operations, " --operation "))
	}
	return script.String()
}
