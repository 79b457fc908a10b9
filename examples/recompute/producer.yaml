name: recompute
connections:
  db: ${DB_URL}
tables:
  totals:
    source:
      connection: db
      query: SELECT id, (quantity * price)::numeric(10,2) AS total FROM invoices
    key: id
    compare_to: {connection: db, table: invoices}
    targets:
      - {connection: db, table: invoices, mode: mirror, map: {total: total}}
