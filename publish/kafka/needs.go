package kafka

// TopicSpec is a topic as it is created.
type TopicSpec struct {
	Name       string            `json:"name"`
	Partitions int               `json:"partitions"`
	Replicas   int               `json:"replication_factor,omitempty"` // 0 for the broker's default
	Settings   map[string]string `json:"config"`
}

// ACL is the operations that a user needs on one topic, by the names that kafka-acls takes.
type ACL struct {
	Topic      string   `json:"topic"`
	Operations []string `json:"operations"`
}

// Needs is what a cluster must have for the topics in some Options.
type Needs struct {
	Topics           []TopicSpec
	Producer, Reader []ACL // for a user that delivers runs, and for one that only reads them
}

// Needs works from the options alone, without connecting.
func (o Options) Needs() (n Needs) {
	// Read is for resuming and for markers; DescribeConfigs for checking retention and the size limit.
	producer := []string{"Describe", "DescribeConfigs", "Read", "Write"}
	if !o.ExistingTopics {
		producer = append(producer, "Create")
	}
	for _, topic := range o.Topics {
		for _, s := range o.specs(topic) {
			n.Topics = append(n.Topics, TopicSpec{s.Name, s.Partitions, s.Replicas, s.Settings})
			n.Producer = append(n.Producer, ACL{s.Name, producer})
			n.Reader = append(n.Reader, ACL{s.Name, []string{"Describe", "Read"}})
		}
	}
	return n
}
