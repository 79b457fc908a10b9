import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.io.IOException;
import java.math.BigDecimal;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.*;
import java.time.format.DateTimeFormatter;
import java.util.*;
import org.apache.avro.Conversions;
import org.apache.avro.Schema;
import org.apache.avro.SchemaCompatibility;
import org.apache.avro.data.TimeConversions;
import org.apache.avro.file.DataFileReader;
import org.apache.avro.generic.*;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.message.BinaryMessageDecoder;
import org.apache.avro.message.SchemaStore;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.internals.BuiltInPartitioner;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** Prints each event of some topics and Avro files as a line of JSON. Arguments: BROKERS REGISTRY FOLDER TOPIC... */
public class Read {
    static final ObjectMapper json = new ObjectMapper();
    static final GenericData model = new GenericData();
    static final SchemaStore.Cache byFingerprint = new SchemaStore.Cache();
    static final Map<Integer, Schema> byId = new HashMap<>();
    static final Set<String> flatFields = Set.of("__op", "__run", "__seq", "__ts_ms", "__deleted");
    static KafkaConsumer<byte[], byte[]> consumer;
    static String registry;

    public static void main(String[] args) throws IOException {
        List.of(new Conversions.DecimalConversion(), new Conversions.UUIDConversion(), new TimeConversions.DateConversion(),
                new TimeConversions.TimeMicrosConversion(), new TimeConversions.TimestampMicrosConversion(),
                new TimeConversions.LocalTimestampMicrosConversion()).forEach(model::addLogicalTypeConversion);
        registry = args[1];
        consumer = new KafkaConsumer<>(Map.<String, Object>of("bootstrap.servers", args[0], "fetch.max.wait.ms", 10),
                new ByteArrayDeserializer(), new ByteArrayDeserializer());
        for (String topic : Arrays.copyOfRange(args, 3, args.length)) {
            readTopic(topic);
        }
        consumer.close();
        for (File file : new TreeSet<>(List.of(new File(args[2]).listFiles((dir, name) -> name.endsWith(".avro"))))) {
            try (var events = new DataFileReader<>(file, new GenericDatumReader<GenericRecord>(null, null, model))) {
                for (GenericRecord event : events) {
                    print("files", change(event));
                }
            }
        }
        System.out.flush();
    }

    static void readTopic(String topic) throws IOException {
        Schema key = null;
        var texts = new LinkedHashSet<String>();
        for (var record : records(topic + ".runs")) {
            JsonNode marker = json.readTree(record.value());
            if (marker.get("status").asText().equals("BEGIN")) {
                key = new Schema.Parser().parse(marker.get("key_schema").asText());
                texts.add(marker.get("value_schema").asText());
            }
        }
        List<Schema> values = texts.stream().map(text -> new Schema.Parser().parse(text)).toList();
        values.forEach(byFingerprint::addSchema);
        for (int reader = 0; reader < values.size(); reader++) {
            for (int writer = 0; writer < values.size(); writer++) {
                var verdict = SchemaCompatibility.checkReaderWriterCompatibility(values.get(reader), values.get(writer)).getType();
                print(topic + " schemas", new HashMap<>(Map.of("reader", reader, "writer", writer,
                        "compatible", verdict == SchemaCompatibility.SchemaCompatibilityType.COMPATIBLE)));
            }
        }
        int partitions = consumer.partitionsFor(topic).size();
        for (var record : records(topic)) {
            for (Schema reader : Arrays.asList(null, values.get(values.size() - 1))) {
                Map<String, Object> line = record.value() == null ? new HashMap<>() : change(decode(record.value(), reader));
                line.put("key", row(decode(record.key(), key)));
                line.put("id", new String(record.headers().lastHeader("fulldelta.id").value(), StandardCharsets.UTF_8));
                line.put("partition", record.partition());
                line.put("javaPartition", BuiltInPartitioner.partitionForKey(record.key(), partitions));
                print(reader == null ? topic : topic + " with the newest schema", line);
            }
        }
    }

    static List<ConsumerRecord<byte[], byte[]>> records(String topic) {
        var partitions = consumer.partitionsFor(topic).stream().map(p -> new TopicPartition(topic, p.partition())).toList();
        consumer.assign(partitions);
        consumer.seekToBeginning(partitions);
        var ends = consumer.endOffsets(partitions);
        var records = new ArrayList<ConsumerRecord<byte[], byte[]>>();
        while (partitions.stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
            var polled = consumer.poll(Duration.ofMinutes(1));
            if (polled.isEmpty()) {
                throw new IllegalStateException(topic + ": no record for a minute");
            }
            polled.forEach(records::add);
        }
        return records;
    }

    /** Decodes either framing into the reader's schema or, if that is null, the writer's. */
    static GenericRecord decode(byte[] data, Schema reader) throws IOException {
        if (data[0] != 0) {
            return new BinaryMessageDecoder<GenericRecord>(model, reader, byFingerprint).decode(data);
        }
        int id = ByteBuffer.wrap(data).getInt(1);
        if (!byId.containsKey(id)) {
            try (var answer = URI.create(registry + "/schemas/ids/" + id).toURL().openStream()) {
                byId.put(id, new Schema.Parser().parse(json.readTree(answer).get("schema").asText()));
            }
        }
        return new GenericDatumReader<GenericRecord>(byId.get(id), reader == null ? byId.get(id) : reader, model)
                .read(null, DecoderFactory.get().binaryDecoder(data, 5, data.length - 5, null));
    }

    static Map<String, Object> change(GenericRecord event) {
        var line = new HashMap<String, Object>();
        if (event.hasField("source")) {
            var source = (GenericRecord) event.get("source");
            line.putAll(Map.of("op", event.get("op").toString(), "run", source.get("run"), "seq", source.get("seq")));
            line.put("before", row((GenericRecord) event.get("before")));
            line.put("after", row((GenericRecord) event.get("after")));
        } else {
            line.putAll(Map.of("op", event.get("__op").toString(), "run", event.get("__run"), "seq", event.get("__seq")));
            line.put((Boolean) event.get("__deleted") ? "before" : "after", row(event));
        }
        return line;
    }

    static Map<String, String> row(GenericRecord record) {
        if (record == null) {
            return null;
        }
        var row = new HashMap<String, String>();
        for (Schema.Field field : record.getSchema().getFields()) {
            if (record.get(field.pos()) != null && !flatFields.contains(field.name())) {
                row.put(Objects.requireNonNullElse(field.doc(), field.name()), spell(record.get(field.pos())));
            }
        }
        return row;
    }

    static String spell(Object value) {
        if (value instanceof Float || value instanceof Double) {
            return HexFormat.of().toHexDigits(Double.doubleToLongBits(((Number) value).doubleValue()));
        } else if (value instanceof ByteBuffer bytes) {
            return HexFormat.of().formatHex(bytes.array(), bytes.position(), bytes.limit());
        } else if (value instanceof BigDecimal number) {
            return number.toPlainString();
        } else if (value instanceof LocalTime time) {
            return DateTimeFormatter.ofPattern("HH:mm:ss.SSSSSS").format(time);
        } else if (value instanceof LocalDateTime time) {
            return time.toLocalDate() + "T" + spell(time.toLocalTime());
        } else if (value instanceof Instant time) {
            return spell(LocalDateTime.ofInstant(time, ZoneOffset.UTC)) + "Z";
        }
        return value.toString();
    }

    static void print(String from, Map<String, Object> line) throws IOException {
        line.put("from", from);
        System.out.write(json.writeValueAsBytes(line));
        System.out.write('\n');
    }
}
