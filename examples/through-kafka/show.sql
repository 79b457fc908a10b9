SELECT change_type, id, city FROM customer_changes ORDER BY change_time, id;
