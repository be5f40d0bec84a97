from refunds.models import Refund
from refunds.queries.search import everything


def search(text):
    return everything(Refund.objects.all(), text)
