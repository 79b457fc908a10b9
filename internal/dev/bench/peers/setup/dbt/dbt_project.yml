name: bench
profile: bench
flags:
  send_anonymous_usage_stats: false
