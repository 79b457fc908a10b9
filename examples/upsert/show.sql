SET TIME ZONE 'UTC';
SELECT id, name, city, changed_at::date FROM customers_copy ORDER BY id;
