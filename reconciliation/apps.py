from django.apps import AppConfig


class ReconciliationConfig(AppConfig):
    name = "reconciliation"
    default_auto_field = "django.db.models.BigAutoField"

    def ready(self) -> None:
        from reconciliation.reports import settled
        from refunds.queries import settlement

        settlement.rows_of_refund = settled.rows_of_refund
