-- Two tables with no column that says when a row changed.
CREATE TABLE customers (
    id      text PRIMARY KEY,
    name    text NOT NULL,
    country char(2)
);

CREATE TABLE orders (
    id         integer PRIMARY KEY,
    ordered_on date NOT NULL,
    customer   text NOT NULL REFERENCES customers,
    product    text NOT NULL,
    quantity   integer NOT NULL,
    amount     numeric(10, 2) NOT NULL
);

INSERT INTO customers VALUES
    ('C-1', 'Harbour Books', 'IE'),
    ('C-2', 'Café Lindenhof', 'DE'),
    ('C-3', 'Taller Norte', NULL);

INSERT INTO orders VALUES
    (1, '2026-03-02', 'C-1', 'Bookcase', 4, 596.00),
    (2, '2026-03-02', 'C-2', 'Stool', 12, 418.80),
    (3, '2026-03-05', 'C-3', 'Workbench', 1, 739.50),
    (4, '2026-03-09', 'C-1', 'Lamp', 6, 173.94);

-- Fulldelta needs nothing but SELECT.
CREATE ROLE fulldelta LOGIN PASSWORD 'fulldelta';
GRANT SELECT ON customers, orders TO fulldelta;
