name: soft_delete
connections:
  db: ${DB_URL}
tables:
  customers:
    source: {connection: db, table: customers}
    targets:
      - {connection: db, table: customers_copy, mode: mirror, on_delete: mark, purge_after: 30d}
