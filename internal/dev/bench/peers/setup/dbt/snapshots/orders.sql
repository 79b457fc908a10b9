{% snapshot orders %}
{{ config(unique_key='id', strategy='check', hard_deletes='invalidate',
    check_cols=['order_date', 'customer', 'material', 'status', 'qty', 'amount', 'updated_at']) }}
select * from {{ env_var('PEER_TABLE') }}
{% endsnapshot %}
