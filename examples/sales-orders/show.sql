SELECT change_type, "SalesOrderID", "Product", "SalesRename" FROM "SalesOrderChanges" ORDER BY "SalesOrderID";
