from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("project", "0001_initial"), ("django_q", "0018_task_success_index")]

    operations = [
        migrations.DeleteModel(name="JobState"),
        # Each worker of 0.1.0 had a queue of its own, which nothing reads any more.
        migrations.RunSQL("DELETE FROM django_q_ormq", migrations.RunSQL.noop),
    ]
