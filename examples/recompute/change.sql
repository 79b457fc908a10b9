UPDATE invoices SET quantity = 4 WHERE id = 1;
UPDATE invoices SET total = 0 WHERE id = 2;
