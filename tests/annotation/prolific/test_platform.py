import pytest

from annotation.prolific.models import Recruitment
from annotation.services.studies import update_study
from faceaudit.exceptions import InputError
from tests.support.helpers import run_command
from tests.support.prolific import run_prolific_jobs


def test_close_study_command_on_active_study_pauses_recruitment(live_study):
    run_prolific_jobs()
    assert Recruitment.objects.get().status == Recruitment.ACTIVE
    run_command("close_study", live_study.slug)
    run_prolific_jobs()
    assert Recruitment.objects.get().status == Recruitment.PAUSED


def test_update_study_that_clears_every_prolific_setting_is_rejected(live_study):
    live_study.completion_code = live_study.prolific_study_id = ""
    with pytest.raises(InputError, match="now that it is on Prolific"):
        update_study(live_study, ["completion_code", "prolific_study_id"])
