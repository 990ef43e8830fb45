# US dollars in us-east-1, from second-hand price tables of 2026. No free tier.
per_million:
  http_api_requests: 1.00
  websocket_messages: 1.00
  lambda_invocations: 0.20
  dynamodb_write_units: 0.625
  dynamodb_read_units: 0.125
  sqs_requests: 0.40
  # On top of sqs_requests.
  sqs_fair_requests: 0.10
  kms_calls: 3.00
  secrets_manager_calls: 5.00
per_gigabyte_second:
  arm64: 0.0000133334
  x86_64: 0.0000166667
per_gigabyte:
  logs: 0.50
  data_out: 0.09
per_month:
  dynamodb_gigabyte: 0.25
  # Point-in-time recovery, on top of dynamodb_gigabyte.
  dynamodb_backup_gigabyte: 0.20
  kms_key: 1.00
  secret: 0.40
  alarm_metric: 0.10
  custom_metric: 0.30
