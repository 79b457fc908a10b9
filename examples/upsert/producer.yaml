name: upsert
connections:
  db: ${DB_URL}
tables:
  customers:
    source: {connection: db, table: customers}
    targets:
      - {connection: db, table: customers_copy, mode: mirror, change_time: changed_at}
