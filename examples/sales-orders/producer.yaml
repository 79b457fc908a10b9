name: sales_orders
connections:
  db: ${DB_URL}
tables:
  sales_orders:
    source: {connection: db, table: "deltas_for_fulls::SalesOrderHeader"}
    rename: {Sales: SalesRename}
    compare_to:
      connection: db
      table: SalesOrderHistory
      where: |
        "ValidityTo" = '9999-12-31 23:59:59'
    targets:
      - {connection: db, table: SalesOrderChanges, mode: changelog, keep: last_run}
