name: single_column
connections:
  db: ${DB_URL}
tables:
  prices:
    source: {connection: db, table: price_list}
    targets:
      - {connection: db, table: products, mode: mirror, map: {amount: price}}
