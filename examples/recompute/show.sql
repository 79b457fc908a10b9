SELECT * FROM invoices ORDER BY id;
