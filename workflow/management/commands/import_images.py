"""The `import_images` command."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from faceaudit.exceptions import InputError
from faceaudit.images.models import ImageSet
from faceaudit.lib.text import format_truncated_list
from faceaudit.management.base import FaceauditCommand, add_in_place_argument
from faceaudit.projects.models import Project


class Command(FaceauditCommand):
    help = "Create an image set, or add images to one. Unchanged files that are already in the set are not read again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("images", type=Path, metavar="IMAGES", help="a directory or a ZIP file")
        parser.add_argument("--into", metavar="SET", help="the name of a set to add to (default: create a set)")
        add_in_place_argument(parser)

    def run_command(self, options: Namespace) -> None:
        project = self.get_project(options)
        if options.into:
            image_set = _get_set_by_name(project, options.into)
            self._add_images(image_set, options.images, in_place=options.in_place)
        else:
            image_set = self.import_images(project, options.images, in_place=options.in_place)
        self.write_line(f"Image set: {image_set} (ID {image_set.pk})")
        self.write_line(f"In the admin: {image_set.get_absolute_url()}")

    def _add_images(self, image_set: ImageSet, path: Path, *, in_place: bool) -> None:
        from faceaudit.images.services.uploads import create_directory_import, start_import

        image_import = create_directory_import(image_set.project, path, in_place=in_place)
        start_import(image_import, image_set, inline=True)
        assert image_import.job is not None
        self.run_job(image_import.job)
        self.write_image_set_summary(image_set)


def _get_set_by_name(project: Project, name: str) -> ImageSet:
    """Return the project's newest set called `name`."""
    image_set = project.image_sets.filter(name=name).order_by("pk").last()
    if image_set is None:
        set_names = format_truncated_list(project.image_sets.all()) or "none"
        raise InputError(f"{project} has no set called {name}. It has {set_names}.")
    return image_set
