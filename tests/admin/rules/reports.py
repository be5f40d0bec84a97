from django.core.files.base import ContentFile

from reconciliation.reports.importing import upload_report
from reconciliation.tasks import import_waiting
from tests.admin.rules import BACK_OFFICE, Rule
from tests.reports import files


def imported(world):
    text = files.stripe(files.stripe_row(world.desk.clock.now()))
    file = ContentFile(text.encode(), name="march.csv")
    report = upload_report(account=world.desk.account, file=file, actor=world.cast.operator)
    import_waiting()
    return {"report_id": report.pk}


RULES = {
    "reports": Rule(BACK_OFFICE),
    "report_upload": Rule("operator", "GET POST"),
    "report": Rule(BACK_OFFICE, "GET", imported),
    "report_withdraw": Rule("operator", "POST", imported),
    "report_rows": Rule(BACK_OFFICE, "GET", imported),
}
