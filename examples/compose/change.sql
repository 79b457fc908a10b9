INSERT INTO orders VALUES (5, '2026-03-10', 'C-2', 'Table', 3, 837.00);
UPDATE orders SET quantity = 14, amount = 488.60 WHERE id = 2;
DELETE FROM orders WHERE id = 3;
