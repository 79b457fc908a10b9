SET TIME ZONE 'UTC';
SELECT id, city, valid_from::date, valid_to::date, is_current FROM dim_customer ORDER BY id, version_id;
