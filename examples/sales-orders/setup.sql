CREATE TABLE "deltas_for_fulls::SalesOrderHeader" (
    "SalesOrderID" integer PRIMARY KEY, "OrderDate" date, "Customer" text, "Product" text,
    "Quantity" integer, "Sales" numeric(10,2), "Country" text);
INSERT INTO "deltas_for_fulls::SalesOrderHeader" VALUES
    (1, '2010-10-13', 'C-100', 'Shelf', 6, 261.54, 'US'),
    (2, '2012-10-01', 'C-200', 'Binder', 2, 199.99, 'DE'),
    (3, '2019-06-21', 'C-300', 'Board', 30, 300.00, 'ES'),
    (4, '2011-07-10', 'C-400', 'Phone', 30, 4965.76, 'LU');

CREATE TABLE "SalesOrderHistory" (
    "SalesOrderID" integer, "ValidityFrom" timestamp, "ValidityTo" timestamp, "OrderDate" date, "Customer" text,
    "Product" text, "Quantity" integer, "SalesRename" numeric(10,2), "Country" text);
INSERT INTO "SalesOrderHistory" VALUES
    (1, '2019-06-12', '9999-12-31 23:59:59', '2019-05-13', 'C-100', 'Shelf base', 6, 261.54, 'US'),
    (2, '2019-06-12', '9999-12-31 23:59:59', '2019-05-14', 'C-200', 'Ring binder', 27, 244.57, 'BR'),
    (3, '2018-05-01', '2019-06-11 23:59:59', '2019-06-11', 'C-300', 'Short board', 40, 400.00, 'CO'),
    (3, '2019-06-12', '9999-12-31 23:59:59', '2019-06-11', 'C-300', 'Long board', 30, 300.00, 'CO');
