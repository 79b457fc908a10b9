bench:
  target: bench
  outputs:
    bench:
      type: postgres
      host: "{{ env_var('PEER_HOST') }}"
      port: "{{ env_var('PEER_PORT') | int }}"
      user: "{{ env_var('PEER_USER') }}"
      password: "{{ env_var('DBT_ENV_SECRET_PASSWORD') }}"
      dbname: "{{ env_var('PEER_DATABASE') }}"
      schema: "{{ env_var('PEER_SCHEMA') }}"
