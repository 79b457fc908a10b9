CREATE TABLE invoices (id integer PRIMARY KEY, quantity integer, price numeric(8,2), total numeric(10,2));
INSERT INTO invoices VALUES (1, 2, 4.50, NULL), (2, 1, 20, 20), (3, 3, 1.10, 3);
