"""The entry point of the `faceaudit` command."""

import io
import os
import sys

from faceaudit import __version__
from faceaudit.lib.garbage_collection import tune_garbage_collector

HELP = """usage: faceaudit COMMAND [options]

Find out whom an image model favours.

  demo           run a complete audit of synthetic portraits, then serve it
  serve          start the admin, the rater pages and the workers
  audit          create a report from images, a model, a table and ratings
  reproduce      recompute a report from its bundle and compare the results
  import_images  create an image set, or add images to one
  plan           estimate a study's images, raters and cost from a pilot report
  score          score images with a model
  labels         apply the agreement filter to a ratings file
  create_study   create a rating study from images
  simulate       run simulated raters on a copy of a study
  close_study    stop admitting raters to a study
  export         export ratings, labels, raters, scores, the audit table or the kept images
  token          create a token for the REST API
  prolific       sync a study with Prolific, compare it with an export, or check the API
  doctor         check the database, broker, workers, GPU, disk and public URL
  backup         back up the database and files to one archive, without downtime
  restore        restore a backup into a new installation

`faceaudit COMMAND --help` lists a command's options; `faceaudit help` also lists Django's commands."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A finding or a file name outside the terminal's encoding must not raise UnicodeEncodeError.
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = sys.argv[1:]
    if arguments in ([], ["-h"], ["--help"]):
        print(HELP)
    elif arguments == ["--version"]:
        print(__version__)
    else:
        tune_garbage_collector()
        from django.core.management import execute_from_command_line

        # Not `setdefault`: the user's shell may export another Django project's settings module.
        os.environ["DJANGO_SETTINGS_MODULE"] = "faceaudit.settings"
        execute_from_command_line(["faceaudit", *arguments])
