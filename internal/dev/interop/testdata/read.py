"""Prints each event of some topics and Avro files as a line of JSON.

usage: read.py BROKERS REGISTRY FOLDER TOPIC...
"""

import datetime
import decimal
import io
import json
import pathlib
import struct
import sys

import fastavro
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext
from fastavro.schema import fingerprint, to_parsing_canonical_form

brokers, registry, folder, *topics = sys.argv[1:]
deserialize = AvroDeserializer(SchemaRegistryClient({"url": registry}))
by_fingerprint = {}
columns = {}  # by field name


def records(topic):
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": "unused", "enable.auto.commit": False,
                         "enable.partition.eof": True, "check.crcs": True, "fetch.wait.max.ms": 10})
    unread = set(consumer.list_topics(topic, timeout=60).topics[topic].partitions)
    consumer.assign([TopicPartition(topic, p, OFFSET_BEGINNING) for p in unread])
    while unread:
        record = consumer.poll(60)
        if record is None:
            sys.exit(f"{topic}: no record for a minute")
        elif not record.error():
            yield record
        elif record.error().code() == KafkaError._PARTITION_EOF:
            unread.discard(record.partition())
        else:
            sys.exit(f"{topic}: {record.error()}")
    consumer.close()


def learn(text):
    schema = json.loads(text)
    digest = fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO")
    by_fingerprint[bytes.fromhex(digest)] = fastavro.parse_schema(schema)
    row = schema["fields"][0]["type"][1] if schema["name"] == "Envelope" else schema
    columns.update({f["name"]: f.get("doc", f["name"]) for f in row["fields"]})


def decode(data, topic, part):
    if data[:2] == b"\xc3\x01":
        return fastavro.schemaless_reader(io.BytesIO(data[10:]), by_fingerprint[data[2:10]])
    return deserialize(data, SerializationContext(topic, part))


def spell(value):
    match value:
        case bool():
            return str(value).lower()
        case float():
            return struct.pack(">d", value).hex()
        case bytes():
            return value.hex()
        case decimal.Decimal():
            return format(value, "f")
        case datetime.datetime() | datetime.time():
            return value.isoformat(timespec="microseconds").replace("+00:00", "Z")
    return str(value)


def row(record):
    return record and {columns[field]: spell(value) for field, value in record.items() if value is not None}


def change(event):
    if "source" in event:
        source = event["source"]
        return dict(op=event["op"], run=source["run"], seq=source["seq"], before=row(event["before"]), after=row(event["after"]))
    op, run, seq, _, deleted = (event.pop(name) for name in ("__op", "__run", "__seq", "__ts_ms", "__deleted"))
    return {"op": op, "run": run, "seq": seq, "before" if deleted else "after": row(event)}


for topic in topics:
    for marker in (json.loads(record.value()) for record in records(topic + ".runs")):
        if marker["status"] == "BEGIN":
            learn(marker["key_schema"])
            learn(marker["value_schema"])
    for record in records(topic):
        line = {"from": topic, "id": dict(record.headers())["fulldelta.id"].decode(),
                "key": row(decode(record.key(), topic, MessageField.KEY))}
        if record.value() is not None:
            line |= change(decode(record.value(), topic, MessageField.VALUE))
        print(json.dumps(line))

for path in sorted(pathlib.Path(folder).glob("*.avro")):
    with path.open("rb") as file:
        for event in fastavro.reader(file):
            print(json.dumps({"from": "files"} | change(event)))
