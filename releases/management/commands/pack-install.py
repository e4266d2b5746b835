from django.core.management.base import CommandParser

from releases.install import EVERYTHING, install
from releases.management.base import Output, ReleaseCommand
from releases.management.options import ROOT


class Command(ReleaseCommand):
    help = "Pin the dependencies of pack.ael in pack.lock and install them, from the registry at IMPRINT_URL."
    example = "imprint pack-install --update shared/tone"
    flags = [ROOT]

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        add = parser.add_mutually_exclusive_group().add_argument
        update = "move this pin, or every pin, to its best match"
        add("--update", nargs="?", const=EVERYTHING, metavar="NAME", help=update)
        frozen = "install what pack.lock pins, and refuse if it is out of date"
        add("--frozen", action="store_true", help=frozen)

    def run(self) -> Output:
        return install(self.project, self.options.update, self.options.frozen)
