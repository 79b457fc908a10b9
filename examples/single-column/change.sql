UPDATE price_list SET amount = 99 WHERE sku = 'A';
DELETE FROM price_list WHERE sku = 'B';
