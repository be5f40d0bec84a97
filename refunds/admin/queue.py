from django.http import HttpResponse
from django.shortcuts import render

from refunds.admin.site import DeskRequest, Nav, site


@site.page("", name="index", nav=Nav("Review queue", "inbox", 10))
def queue(request: DeskRequest) -> HttpResponse:
    return render(request, "desk/base.html")
