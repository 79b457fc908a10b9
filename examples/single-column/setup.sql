CREATE TABLE products (sku text PRIMARY KEY, name text, price numeric(8,2));
INSERT INTO products VALUES ('A', 'Anvil', 90), ('B', 'Bolt', 0.10), ('C', 'Chain', 12);

CREATE TABLE price_list (sku text PRIMARY KEY, amount numeric(8,2), entered_by text);
INSERT INTO price_list VALUES ('A', 95, 'import'), ('B', 0.12, 'import');
