name: dimension
connections:
  db: ${DB_URL}
tables:
  customers:
    source: {connection: db, table: customers}
    targets:
      - connection: db
        table: dim_customer
        mode: history
        generated_key: version_id
        current_flag: is_current
