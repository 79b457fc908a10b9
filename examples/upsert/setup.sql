CREATE TABLE customers (id integer PRIMARY KEY, name text, city text);
INSERT INTO customers VALUES (1, 'Alder', 'Bonn'), (2, 'Birch', 'Lyon'), (3, 'Cedar', 'Graz');
