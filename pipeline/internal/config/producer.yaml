name: erp
connections: {db: 'postgres://localhost/db'}
tables:
  t:
    key: k
    source: {file: "${FULLDELTA_NOT_SET}/t.csv"}
s3: {region: eu-west-1}