SELECT id, name, record_status FROM customers_copy ORDER BY id;
