from importlib.resources import files

from django.conf import settings

from refunds.project.home import private_file
from refunds.project.management.base import DeskCommand


class Command(DeskCommand):
    help = "Create the home with a commented config.toml. Never overwrites."
    prepares_database = False

    def handle(self, **_: object) -> None:
        path = settings.DESK_HOME / "config.toml"
        try:
            with private_file(path, replace=False) as file:
                file.write(files("refunds.project").joinpath("config.example.toml").read_bytes())
        except FileExistsError:
            self.stdout.write(f"{path} exists already, and was left as it is.")
        else:
            self.stdout.write(f"Created {path}")
            self.stdout.write("Add a provider account there, then run: refund-desk check_accounts")
