# Alerting rules for Prometheus. Refusals by a game's rules are ordinary play, and raise none.
groups:
  - name: rollproof
    rules:
      - alert: RollproofStoreUnavailable
        expr: rate(rollproof_refusals_total{code="STORE_UNAVAILABLE"}[5m]) > 0
        annotations:
          summary: The store is down, full or too slow.
      - alert: RollproofSessionDamaged
        expr: rate(rollproof_refusals_total{code="SESSION_DAMAGED"}[5m]) > 0
        annotations:
          summary: The store has lost part of a session.
      - alert: RollproofInternalError
        expr: rate(rollproof_refusals_total{code="INTERNAL_ERROR"}[5m]) > 0
        annotations:
          summary: A bug. The log has the traceback.
      - alert: RollproofRuleFailed
        expr: rate(rollproof_refusals_total{code="RULE_FAILED"}[5m]) > 0
        annotations:
          summary: A bug in a plug-in.
      - alert: RollproofWebhooksFailing
        expr: rate(rollproof_webhooks_total{result="failed"}[15m]) > 0
        annotations:
          summary: The webhook's receiver is down, or refuses an event.
      - alert: RollproofWebhooksStopped
        expr: max(min_over_time(rollproof_webhook_backlog_entries[15m])) > 0 unless sum(rate(rollproof_webhooks_total[15m])) > 0
        annotations:
          summary: Events are waiting and none is posted, as after a 410 from the receiver.
      - alert: RollproofSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(rollproof_request_seconds_bucket[5m]))) > 0.5
        annotations:
          summary: Too few workers, or a slow disk under the store.
      - alert: RollproofAtLimits
        expr: rate(rollproof_refusals_total{code="LIMIT_EXCEEDED"}[15m]) > 0.1
        annotations:
          summary: Requests are too large, or the store, an API key or a stranger has its limit of sessions.
      - alert: RollproofRateLimited
        expr: rate(rollproof_refusals_total{code="RATE_LIMITED"}[5m]) > 1
        annotations:
          summary: A caller floods, or FORWARDED_ALLOW_IPS lacks your proxy.
