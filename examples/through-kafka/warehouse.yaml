name: through_kafka
connections:
  dwh: ${DB_URL}
kafka:
  brokers: ${BROKERS}
tables:
  customers:
    targets:
      - {connection: dwh, table: customers_copy, mode: mirror, via: kafka}
      - {connection: dwh, table: customer_changes, mode: changelog, via: kafka}
