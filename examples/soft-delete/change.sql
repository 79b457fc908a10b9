UPDATE customers SET city = 'Kiel' WHERE id = 1;
DELETE FROM customers WHERE id = 2;
INSERT INTO customers VALUES (4, 'Damson', 'Pisa');
