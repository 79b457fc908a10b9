name: inbox
kafka:
  brokers: ${BROKERS}
tables:
  files:
    source: {program: listing}
