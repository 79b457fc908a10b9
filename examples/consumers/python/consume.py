"""Prints each change in a topic. Usage: consume.py BROKERS REGISTRY TOPIC"""

import json
import sys

from confluent_kafka import Consumer, KafkaException
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

brokers, registry, topic = sys.argv[1:]
decode = AvroDeserializer(SchemaRegistryClient({"url": registry}))
consumer = Consumer({"bootstrap.servers": brokers, "group.id": f"{topic}.python-example",
                     "auto.offset.reset": "earliest", "enable.auto.offset.store": False})
consumer.subscribe([topic])

while True:
    record = consumer.poll(1)
    if record is None:
        continue
    if record.error():
        raise KafkaException(record.error())
    if record.value() is not None:  # a tombstone only repeats the delete before it
        event = decode(record.value(), SerializationContext(topic, MessageField.VALUE))
        event_id = dict(record.headers())["fulldelta.id"].decode()
        row = event["before"] if event["op"] == "d" else event["after"]
        print(event_id, event["op"], json.dumps(row, default=str), flush=True)
    consumer.store_offsets(record)  # only now may it be committed
