name: erp
state: ${STATE}    # such as s3://feeds/fulldelta
connections:
  shop: ${SHOP_URL}
kafka:
  brokers: ${BROKERS}
defaults:
  source: {connection: shop}
tables:
  customers:
    source: {table: customers}
  orders:
    source: {table: orders}
    targets:
      - {connection: shop, table: orders_copy, mode: mirror}
  products:
    source: {table: products}
