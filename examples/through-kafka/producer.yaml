name: through_kafka
connections:
  db: ${DB_URL}
kafka:
  brokers: ${BROKERS}
tables:
  customers:
    source: {connection: db, table: customers}
