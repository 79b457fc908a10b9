DELETE FROM "deltas_for_fulls::SalesOrderHeader" WHERE "SalesOrderID" = 2;
