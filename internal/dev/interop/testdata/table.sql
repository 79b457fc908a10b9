CREATE TABLE things (
  "/BIC/REGION" text, id integer, PRIMARY KEY ("/BIC/REGION", id),
  flag boolean, small smallint, count integer, big bigint, ratio real, exact double precision,
  price numeric(10,2), huge numeric(38,10), free numeric,
  day date, clock time, wall timestamp, instant timestamptz,
  uid uuid, blob bytea, note text, document jsonb,
  "Größe" text, "Grüße" text, "2nd name" text, "__op" text
);

INSERT INTO things VALUES
  ('least', -2147483648, false, -32768, -2147483648, -9223372036854775808, '-3.4028235e38', '-1.7976931348623157e308',
   -99999999.99, -9999999999999999999999999999.9999999999, -0.000000000000000000000000000001,
   '0001-01-01', '00:00', '0001-01-01 00:00', '0001-01-01 00:00Z',
   '00000000-0000-0000-0000-000000000000', '', '', 'null', 'a', 'b', 'c', 'not an operation'),
  ('greatest', 2147483647, true, 32767, 2147483647, 9223372036854775807, '3.4028235e38', '1.7976931348623157e308',
   99999999.99, 9999999999999999999999999999.9999999999, 1e40,
   '9999-12-31', '23:59:59.999999', '9999-12-31 23:59:59.999999', '9999-12-31 23:59:59.999999Z',
   'ffffffff-ffff-ffff-ffff-ffffffffffff', '\x00ff80c301', E'Größe 東京 😀 "quoted" \\ \t\r\n ', '{"a": [1, 2.50]}', 'ß', 'ü', ' ', 'd'),
  ('東京 😀', 0, true, 0, 0, 0, '-0', '5e-324', 0, -0.0000000001, 1.500,
   '1969-12-31', '00:00:00.000001', '1969-12-31 23:59:59.999999', '1970-01-01 05:29:59.999999+05:30',
   'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11', '\x00', 'NULL', '[]', '', '', '', ''),
  ('odd', 1, true, 1, 1, 9007199254740993, 'NaN', '-Infinity', 1.28, -0.0000000128, 0.0,
   '1900-02-28', '12:00', '2021-03-28 02:30', '2021-10-31 02:30+01', NULL, NULL, repeat('long ', 20000), NULL, NULL, NULL, NULL, NULL);
INSERT INTO things ("/BIC/REGION", id) VALUES ('', 0);

-- Keys of many lengths, since murmur2 treats the last one to three bytes apart.
INSERT INTO things ("/BIC/REGION", id, count, ratio, price)
SELECT repeat('é', n % 5) || repeat('k', n % 7), n * n * n, n, n / 10.0, n * 1.01 FROM generate_series(1, 120) n;
