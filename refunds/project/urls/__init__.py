from refunds.project.urls import api, dashboard, signin, webhooks

# The dashboard is last, because it lives at the root and answers for every path under it.
urlpatterns = [*api.urlpatterns, *webhooks.urlpatterns, *signin.urlpatterns, *dashboard.urlpatterns]
