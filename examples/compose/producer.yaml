name: shop
state: /var/lib/fulldelta
connections:
  shop: ${SHOP_URL}
kafka:
  brokers: ["kafka:19092"]
  schema_registry: {url: "http://schema-registry:8081"}
tables:
  customers:
    source: {connection: shop, schema: public, table: customers}
  orders:
    source: {connection: shop, schema: public, table: orders}
