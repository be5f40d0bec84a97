from uuid import uuid4

from refunds.services.batches.uploads import upload_file
from tests.admin.rules import EVERYONE, Rule
from tests.batches.files import as_csv, imported, rows_for


def a_batch(world):
    return {"batch_id": imported(world.desk, rows_for(world.desk, 1, prefix=uuid4())).batch.pk}


def an_upload(world):
    file = as_csv(rows_for(world.desk, 1, prefix=uuid4()))
    return {"upload_id": upload_file(file=file, name="a.csv", actor=world.cast.requester)}


RULES = {
    "batches": Rule(EVERYONE),
    "batch": Rule(EVERYONE, "GET", a_batch),
    "batch_results": Rule(EVERYONE, "GET", a_batch),
    "batch_approve": Rule("approver", "POST", a_batch),
    "batch_reject": Rule("approver", "POST", a_batch),
    "batch_cancel": Rule("requester operator approver", "POST", a_batch),
    "batch_upload": Rule("requester", "GET POST"),
    "batch_template": Rule("requester"),
    "batch_preview": Rule("requester", "GET", an_upload),
    "batch_problems": Rule("requester", "GET", an_upload),
    "batch_confirm": Rule("requester", "POST", an_upload),
    "batch_discard": Rule("requester", "POST", an_upload),
    "batch_hidden_rows": Rule("requester", "POST", an_upload),
}
