SELECT * FROM products ORDER BY sku;
