# Prometheus rules. Every `serve` reports the same figures, hence the `max`.
# They expect the scrape job to be named refund-desk. Give it the token of a monitor:
#   refund-desk add_user prometheus --service --role monitor && refund-desk add_token prometheus
groups:
  - name: refund-desk
    rules:
      - alert: RefundPaidTwice
        expr: max by (account) (refund_desk_open_cases{kind="duplicate"}) > 0
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.account }} holds two refunds for one reference."

      - alert: RefundDeskDown
        expr: absent(up{job="refund-desk"} == 1)
        for: 2m
        labels: {severity: page}
        annotations:
          summary: No desk process answers, or its database is down.

      - alert: RefundDeskHasNoWorker
        expr: max(refund_desk_workers) == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: Nothing is sending or resolving refunds.

      - alert: RefundAccountInTrouble
        expr: max by (account, trouble) (refund_desk_account_trouble) > 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.account }} cannot send: {{ $labels.trouble }}."

      - alert: RefundUnknownForAnHour
        expr: max by (account) (refund_desk_oldest_refund_seconds{state="unknown"}) > 3600
        labels: {severity: ticket}
        annotations:
          summary: "A refund on {{ $labels.account }} may need a finding."

      - alert: RefundApprovedButUnsent
        expr: max by (account) (refund_desk_oldest_refund_seconds{state="approved"}) > 3600
        labels: {severity: ticket}
        annotations:
          summary: "A refund on {{ $labels.account }} is held, paused or behind a backlog."

      - alert: RefundRepliesAreBeingLost
        expr: >
          max by (account) (refund_desk_recent_provider_calls{source="reply", outcome="unknown"})
          >= 5
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "Sends to {{ $labels.account }} keep ending without an answer."

      - alert: RefundWebhookNotDelivered
        expr: max by (subscriber) (refund_desk_deliveries{status="failed"}) > 0
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.subscriber }} has missed events. Redeliver them."

      - alert: RefundDeskJobFails
        expr: max by (name) (refund_desk_job_failures_in_a_row) >= 3
        for: 5m
        labels: {severity: ticket}
        annotations:
          summary: "The job {{ $labels.name }} keeps failing. The worker's log says why."
